#!/bin/bash
# sbatch several_nodes.sbatch run.yaml --run-dir runs/walk
#SBATCH --job-name=footfall
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

exec footfall train --slurm "$@"
