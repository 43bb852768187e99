"""What a large job needs: the GPU paths, its planned memory and traffic, and a large corpus."""
