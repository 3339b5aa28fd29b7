#!/bin/sh
#SBATCH --job-name=rhosim
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --open-mode=append
#
# sbatch --array=1-N study.sbatch N PYTHON SPEC [OPTION ...]   computes the shards
# sbatch study.sbatch N PYTHON SPEC [OPTION ...]               computes what is missing, and writes the results
#
# rhosim starts as many workers as the job has CPUs. A job that is requeued goes on where it stopped.
set -eu
shards=$1 python=$2
shift 2
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1
export POLARS_MAX_THREADS="${SLURM_CPUS_PER_TASK:-1}"
if [ -n "${SLURM_ARRAY_TASK_ID:-}" ]; then
    set -- "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards"
fi
exec "$python" -m rhosim run "$@"
