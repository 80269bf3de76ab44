#!/usr/bin/env bash
# Builds static archives and their checksums into dist/.
set -euo pipefail

if [[ ! ${1:-} =~ ^[0-9A-Za-z][0-9A-Za-z.+_-]*$ ]]; then
	cat >&2 <<'USAGE'
Usage: scripts/release.sh VERSION [OS/ARCH...]

Builds Linux, macOS and Windows archives for amd64 and arm64, or for the
platforms given, into dist/. It needs go, git, tar and zip.
USAGE
	exit 2
fi
version=$1
platforms=("${@:2}")
((${#platforms[@]})) || platforms=({linux,darwin,windows}/{amd64,arm64})

if [[ ${platforms[*]} == *windows/* ]] && ! command -v zip >/dev/null; then
	echo "release.sh: the Windows archives need zip" >&2
	exit 1
fi

cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/archives"

for platform in "${platforms[@]}"; do
	os=${platform%/*} arch=${platform#*/}
	name=mqbench_${version}_${os}_$arch
	echo "Building $name" >&2
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
		-ldflags "-s -w -X github.com/mqbench/mqbench/workloads.release=$version" \
		-o "$stage/$name/" ./cmd/mqbench
	# Only tracked files, so that a user's own export in examples/ is never shipped.
	git ls-files -z LICENSE ':(glob)*.md' docs examples scripts/kubernetes scripts/rabbitmq.sh |
		tar -cf - --null -T - | tar -xf - -C "$stage/$name"
	if [[ $os == windows ]]; then
		(cd "$stage" && zip -qr "archives/$name.zip" "$name")
	else
		tar -czf "$stage/archives/$name.tar.gz" -C "$stage" "$name"
	fi
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$stage/archives" && "${checksum[@]}" mqbench_*) | tee "$stage/checksums"
mkdir -p dist
mv "$stage"/archives/* dist/
mv "$stage/checksums" "dist/mqbench_${version}_checksums.txt"
