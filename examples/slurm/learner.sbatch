#!/bin/bash
# sbatch learner.sbatch run.yaml --run-dir runs/walk
#SBATCH --job-name=footfall
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

exec footfall train --slurm --head "$@"
