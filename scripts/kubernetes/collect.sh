#!/usr/bin/env bash
# Waits for the Job of job.yaml to end, and saves each pod's log and result.
set -euo pipefail

if (($# == 0)) || [[ $1 == -* ]]; then
	echo "Usage: scripts/kubernetes/collect.sh FOLDER [KUBECTL FLAGS]" >&2
	exit 2
fi
folder=$1
kubectl=(kubectl "${@:2}")

# Results of an earlier job would pass for this one's in a merge.
mkdir -p "$folder"
if [[ -n $(ls -A "$folder") ]]; then
	echo "collect.sh: $folder is not empty" >&2
	exit 2
fi

# "kubectl wait" takes one condition, and a missed threshold makes the Job Failed.
echo "Waiting for job/mqbench to end" >&2
while :; do
	conditions=$("${kubectl[@]}" get job mqbench -o 'jsonpath={.status.conditions[?(@.status=="True")].type}')
	[[ " $conditions " =~ \ (Complete|Failed)\  ]] && break
	sleep 2
done

pods=$("${kubectl[@]}" get pods -l batch.kubernetes.io/job-name=mqbench -o 'jsonpath={.items[*].metadata.name}')
status=0
for pod in $pods; do
	if "${kubectl[@]}" logs "$pod" -c mqbench >"$folder/$pod.log" && grep -qx '{' "$folder/$pod.log"; then
		sed -n '/^{$/,$p' "$folder/$pod.log" >"$folder/$pod.json"
		echo "$folder/$pod.json"
	else
		echo "collect.sh: $pod has no result; its log ends:" >&2
		tail -n 5 "$folder/$pod.log" >&2
		status=3
	fi
done
exit $status
