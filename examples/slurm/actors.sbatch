#!/bin/bash
# sbatch --dependency=after:LEARNERS_JOB_ID actors.sbatch runs/walk
#SBATCH --job-name=footfall-actors
#SBATCH --array=1-8
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

exec footfall node --slurm --join "$@"
