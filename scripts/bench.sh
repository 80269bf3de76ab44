#!/usr/bin/env bash
# Takes the measurements of BENCHMARKS.md, and rewrites its tables and charts.
set -euo pipefail

all=(simulation agreement release matchers throughput shards floor accuracy corners reruns rabbitmq)
first_release=5ae4b86

usage() {
	cat <<END
Usage: scripts/bench.sh [--quick] [SECTION...]

Sections: ${all[*]} (default: all of them).
The others keep their figures. "page" measures nothing, and rebuilds the page
from the raw output of earlier runs.

  --quick   take short, single measurements to try the tooling, and write the
            page to the scratch folder

Environment:
  MQBENCH_BENCH_DIR  scratch folder for programs and raw output (under ~/.cache)
  MQBENCH_TEST_URL   broker for the rabbitmq and agreement sections (default: a
                     throw-away one from scripts/rabbitmq.sh, on port 5840)
  MQBENCH_PYTHON     a Python that has SimPy (/usr/bin/python3)
END
}

scratch=${MQBENCH_BENCH_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/mqbench/bench}
[[ $scratch == /* ]] || scratch=$PWD/$scratch
cd "$(dirname "$0")/.."
root=$PWD quick=false sections=()
for argument; do
	case $argument in
	--quick) quick=true ;;
	-h | --help) usage && exit ;;
	*)
		[[ " ${all[*]} page " == *" $argument "* ]] || { usage >&2 && exit 2; }
		sections+=("$argument")
		;;
	esac
done
((${#sections[@]})) || sections=("${all[@]}")
if $quick; then
	scratch=$scratch/quick root=$scratch
	mkdir -p "$scratch"
	cp BENCHMARKS.md "$root"
fi

bin=$scratch/bin
mkdir -p "$bin"
go build -o "$bin" ./cmd/mqbench
go test -c -o "$bin" ./workloads ./workloads/rabbitmq
if [[ " ${sections[*]} " == *" release "* && ! -x $bin/mqbench-release ]]; then
	mkdir -p "$scratch/release"
	git archive "$first_release" | tar -x -C "$scratch/release"
	go -C "$scratch/release" build -o "$bin/mqbench-release" ./cmd/mqbench
fi
go -C scripts/peers build -o "$bin" ./bench ./timed
go -C scripts/peers test -c -o "$bin" .

status=0
bench() { "$bin/bench" -scratch "$scratch" -root "$root" -quick=$quick "$@" || status=1; }

# The broker runs for its own sections only, so that it takes nothing from the others.
for section in "${sections[@]}"; do
	if [[ $section =~ ^(rabbitmq|agreement)$ && -z ${MQBENCH_TEST_URL:-} ]]; then
		export MQBENCH_RABBITMQ_PLUGINS=rabbitmq_consistent_hash_exchange MQBENCH_RABBITMQ_PORT=5840 MQBENCH_RABBITMQ_DIR=$scratch/rabbitmq
		trap 'scripts/rabbitmq.sh stop' EXIT
		url=$(scripts/rabbitmq.sh start)
		MQBENCH_TEST_URL=$url bench "$section"
		trap - EXIT
		scripts/rabbitmq.sh stop
	elif [[ $section != page ]]; then
		bench "$section"
	fi
done
# A section that failed has no complete output, and is passed over here.
bench
echo "Wrote $root/BENCHMARKS.md; the raw output is in $scratch/raw" >&2
exit $status
