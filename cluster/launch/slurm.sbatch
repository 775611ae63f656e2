#!/usr/bin/env bash
# One sweep on a Ray cluster that lives as long as the allocation. From this folder, with toprung on the PATH:
#
#   sbatch slurm.sbatch run optimizers --out "$HOME/runs/optimizers"
#   sbatch slurm.sbatch resume "$HOME/runs/optimizers"
#
#SBATCH --job-name=toprung
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --gpus-per-node=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
# Ray's agents listen on fixed ports, so two clusters cannot share a node.
#SBATCH --exclusive
set -euo pipefail

node=$SLURM_SUBMIT_DIR/node.sh
address=$(hostname):6379
size=(--num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}")

# A token for this allocation alone. It reaches the other nodes in srun's environment, never on a command line.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

"$node" head "${size[@]}" &
for _ in {1..60}; do
    [[ $(ray status --address="$address" 2>/dev/null) == *CPU* ]] && break
    sleep 2
done

if ((SLURM_JOB_NUM_NODES > 1)); then
    workers=$((SLURM_JOB_NUM_NODES - 1))
    # Workers join as they come up, and the sweep gives them work then.
    srun --nodes="$workers" --ntasks="$workers" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        --exclude="$SLURMD_NODENAME" "$node" "$address" "${size[@]}" &
fi

# With exec, SLURM's warning a minute before the limit reaches the sweep, which stops ready to be resumed.
exec toprung "$@" --address "$address"
