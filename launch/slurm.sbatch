#!/bin/bash
# From the checkout, after `make install`:  sbatch launch/slurm.sbatch RECIPE --out DIR [KEY=VALUE ...]
#SBATCH --nodes=4
#SBATCH --exclusive
#SBATCH --gpus-per-node=8
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# exec, so that the warning reaches mtqe. It starts the nodes with srun itself.
exec .venv/bin/mtqe pretrain "$@"
