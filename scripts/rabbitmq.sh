#!/usr/bin/env bash
# Runs a throw-away RabbitMQ node, or a cluster of three, on loopback only.
set -euo pipefail

usage() {
	cat >&2 <<'END'
Usage: scripts/rabbitmq.sh [node 1|2|3] COMMAND

  start      start the node unless it is running, and print its URL
  cluster    start three nodes as one cluster, and print a URL on a line for each
  stop       stop every node and delete its data
  restart    stop the node and start it again on the same data
  pid        print the node's process id, for kill -STOP, -CONT or -KILL
  ctl ARGS   run rabbitmqctl on the node
  api        print the URL of the node's management API (needs rabbitmq_management)

"node 2 pid" and the like address one node of the cluster; the default is node 1.

Environment:
  MQBENCH_RABBITMQ_PORT     AMQP port (5680); a node uses 4 ports in a row, a cluster 12
  MQBENCH_RABBITMQ_PLUGINS  plugins to start with, such as
                            rabbitmq_management,rabbitmq_consistent_hash_exchange
  MQBENCH_RABBITMQ_DIR      folder for data and logs (under TMPDIR, by port)
  MQBENCH_RABBITMQ_CONF     further lines for rabbitmq.conf
  MQBENCH_RABBITMQ_VERSION  take this version from conda-forge through micromamba
                            (default: the rabbitmq-server on PATH, else 4.2.5)
END
	exit 2
}

fail() {
	echo "rabbitmq.sh: $*" >&2
	exit 1
}

first_port=${MQBENCH_RABBITMQ_PORT:-5680}
[[ $first_port =~ ^[1-9][0-9]{0,4}$ && $first_port -le 65524 ]] || fail "MQBENCH_RABBITMQ_PORT must be from 1 to 65524"
dir=${MQBENCH_RABBITMQ_DIR:-${TMPDIR:-/tmp}/mqbench-rabbitmq-$(id -u)-$first_port}
[[ $dir == /* ]] || dir=$PWD/$dir
# Everything lives in a subfolder of our own, so that stop deletes nothing else.
# It is node 1's folder, and holds what the nodes share and the other nodes' folders.
home=$dir/mqbench-node
[[ ! -e $home || -O $home ]] || fail "$home belongs to another user"

# choose makes node $1 the one that the functions below work on. From its AMQP
# port on come those of distribution, epmd (node 1's serves all) and management.
choose() {
	port=$((first_port + 4 * ($1 - 1)))
	node=$home
	(($1 == 1)) || node=$home/node$1
}

# find_server prints a PATH that holds rabbitmq-server and its Erlang.
find_server() {
	local version=${MQBENCH_RABBITMQ_VERSION:-} prefix
	if [[ -z $version ]] && command -v rabbitmq-server >/dev/null; then
		# Debian's commands are wrappers that switch user and drop the environment.
		if [[ $(command -v rabbitmq-server) == /usr/sbin/* && -d /usr/lib/rabbitmq/bin ]]; then
			echo "/usr/lib/rabbitmq/bin:$PATH"
		else
			echo "$PATH"
		fi
		return
	fi
	version=${version:-4.2.5}
	prefix=${XDG_CACHE_HOME:-$HOME/.cache}/mqbench/rabbitmq-$version
	if [[ ! -x $prefix/bin/rabbitmq-server ]]; then
		command -v micromamba >/dev/null || fail "install rabbitmq-server, or micromamba to fetch it from conda-forge"
		echo "Installing RabbitMQ $version into $prefix" >&2
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
			"rabbitmq-server=$version" >&2 || fail "micromamba could not install RabbitMQ $version"
	fi
	echo "$prefix/bin:$PATH"
}

# in_node replaces the calling subshell with a command in the node's environment.
in_node() {
	cd "$node"
	exec env -i PATH="$(<"$home/path")" HOME="$home" LANG=C.UTF-8 \
		ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$((first_port + 2)) \
		ERL_FLAGS='-kernel inet_dist_use_interface {127,0,0,1}' \
		RABBITMQ_NODENAME="mqbench$port@localhost" RABBITMQ_DIST_PORT=$((port + 1)) \
		RABBITMQ_CONF_ENV_FILE="$node/none" RABBITMQ_ADVANCED_CONFIG_FILE="$node/none.config" \
		RABBITMQ_CONFIG_FILE="$node/rabbitmq.conf" RABBITMQ_ENABLED_PLUGINS_FILE="$node/plugins" \
		RABBITMQ_MNESIA_BASE="$node/data" RABBITMQ_LOG_BASE="$node/log" RABBITMQ_PID_FILE="$node/broker.pid" \
		"$@"
}

# alive prints the id in FILE.pid, if that process still runs the program PATTERN.
alive() {
	local pid
	pid=$(cat "$1.pid" 2>/dev/null) || return 1
	ps -o stat= -o comm= -p "$pid" 2>/dev/null | grep -q "^ *[^Z ].*$2" && echo "$pid"
}

# halt ends the process that alive finds, with the signal $3, and waits for it.
halt() {
	local pid tenths=0
	pid=$(alive "$1" "$2") || return 0
	kill "-$3" "$pid"
	kill -CONT "$pid" 2>/dev/null || true
	while alive "$1" "$2" >/dev/null; do
		((++tenths < 600)) || kill -KILL "$pid"
		sleep 0.1
	done
}

kill_all() {
	local folder
	for folder in "$home"/node{3,2} "$home"; do
		halt "$folder/broker" beam KILL
	done
	halt "$home/epmd" epmd KILL
}

stop() {
	kill_all
	rm -rf "$home"
	[[ -n ${MQBENCH_RABBITMQ_DIR:-} ]] || rmdir "$dir" 2>/dev/null || true
}

boot() {
	local server tenths=0
	set -m # process groups of their own: Ctrl-C in the caller's terminal spares the node
	if ! alive "$home/epmd" epmd >/dev/null && PATH=$(<"$home/path") command -v epmd >/dev/null; then
		(in_node epmd) </dev/null >/dev/null 2>&1 &
		echo $! >"$home/epmd.pid"
	fi
	: >"$node/output"
	(in_node rabbitmq-server) </dev/null >>"$node/output" 2>&1 &
	server=$!
	set +m
	until grep -q 'completed with' "$node/output"; do
		if ! kill -0 "$server" 2>/dev/null || ((++tenths > 1200)); then
			grep -m 3 "ERROR:" "$node/output" >&2 || tail -n 20 "$node/output" >&2
			kill_all
			fail "RabbitMQ did not start on port $port; its logs are in $node"
		fi
		sleep 0.1
	done
}

# optional_settings prints the lines of rabbitmq.conf that only some nodes take.
optional_settings() {
	if [[ $1 =~ _management|_tracing|_top ]]; then
		echo "management.tcp.ip = 127.0.0.1"
		echo "management.tcp.port = $((port + 3))"
	fi
	if ((port != first_port)); then
		echo "cluster_formation.peer_discovery_backend = classic_config"
		echo "cluster_formation.classic_config.nodes.1 = mqbench$first_port@localhost"
		echo "cluster_formation.classic_config.nodes.2 = mqbench$port@localhost"
	fi
}

start() {
	local plugins=${MQBENCH_RABBITMQ_PLUGINS:-}
	[[ $plugins =~ ^([a-z0-9_]+(,[a-z0-9_]+)*)?$ ]] || fail "MQBENCH_RABBITMQ_PLUGINS must be plugin names with commas between"
	[[ ! $plugins =~ mqtt|stomp|stream|prometheus|web_ ]] || fail "one of the plugins $plugins would listen beyond loopback"
	if ! alive "$node/broker" beam >/dev/null; then
		mkdir -p "$node"
		chmod 700 "$home"
		[[ $node != "$home" && -s $home/path ]] || find_server >"$home/path"
		echo "[$plugins]." >"$node/plugins"
		cat >"$node/rabbitmq.conf" <<-END
			listeners.tcp.1 = 127.0.0.1:$port
			distribution.listener.interface = 127.0.0.1
			$(optional_settings "$plugins")
			${MQBENCH_RABBITMQ_CONF:-}
		END
		boot
	fi
	echo "amqp://guest:guest@127.0.0.1:$port/"
}

not_running() {
	fail "no node is running on port $port; run scripts/rabbitmq.sh start"
}

choose 1
if [[ ${1:-} == node ]]; then
	[[ ${2:-} == [123] ]] || usage
	choose "$2"
	shift 2
fi

case ${1:-} in
start) start ;;
cluster)
	for number in 1 2 3; do
		choose $number
		start
	done
	;;
stop) stop ;;
restart)
	[[ -f $node/rabbitmq.conf ]] || not_running
	halt "$node/broker" beam TERM
	boot
	;;
pid) alive "$node/broker" beam || not_running ;;
ctl)
	alive "$node/broker" beam >/dev/null || not_running
	in_node rabbitmqctl "${@:2}"
	;;
api)
	grep -qs rabbitmq_management "$node/plugins" || fail "start the node with MQBENCH_RABBITMQ_PLUGINS=rabbitmq_management"
	echo "http://guest:guest@127.0.0.1:$((port + 3))"
	;;
*) usage ;;
esac
