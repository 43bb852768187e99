from mtqe.cli import main

main()
