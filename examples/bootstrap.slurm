#!/bin/bash
# A bootstrap of one table on four nodes: sbatch examples/bootstrap.slurm TABLE.zarr
#
# JAX finds the other tasks from SLURM's variables, and gives each task one of its node's GPUs.
# If the job is stopped, submit it again, on any number of nodes: it resumes from the checkpoint.
#SBATCH --job-name=jbiplot
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=02:00:00
#SBATCH --requeue
set -euo pipefail

srun --nodes=1 --ntasks=1 jbiplot info
srun --kill-on-bad-exit jbiplot --cluster pca "$1" --scale --device gpu \
  --bootstrap 2000 --checkpoint study.ckpt --save study.jbiplot -o regions.png
