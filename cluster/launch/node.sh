#!/usr/bin/env bash
# Start a Ray node for toprung, and stay in the foreground until it is stopped.
#
#   node.sh head [OPTION...]             on the head
#   node.sh HEAD[:PORT] [OPTION...]      on each worker, once the head's ~/.ray/auth_token is copied there
#
# The options go to `ray start`. Sweeps' folders are kept on the head, in $TOPRUNG_RUNS or ~/toprung-runs.
set -euo pipefail

if (($# == 0)); then
    echo "usage: $0 head|HEAD[:PORT] [OPTION...]" >&2
    exit 2
fi
role=$1
shift

export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
token=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}

if [[ $role == head ]]; then
    # Without this file, a head asks three cloud metadata services where it is.
    [[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml
    ray get-auth-token --generate >/dev/null
    exec ray start --block --head --dashboard-host=127.0.0.1 "$@"
fi

if [[ -z ${RAY_AUTH_TOKEN:-} && ! -s $token ]]; then
    echo "$token is missing; copy it from the head" >&2
    exit 2
fi
[[ $role == *:* ]] || role=$role:6379
exec ray start --block --address="$role" "$@"
