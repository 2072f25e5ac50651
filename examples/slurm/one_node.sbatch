#!/bin/bash
# sbatch one_node.sbatch run.yaml --run-dir runs/walk
#SBATCH --job-name=footfall
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

exec footfall train --slurm "$@"
