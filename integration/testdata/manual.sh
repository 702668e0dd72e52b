# TestManual puts this before the commands of each page.

servers=()
trap '((${#servers[@]} == 0)) || { kill "${servers[@]}"; wait; }' EXIT

# The agent and the console run until they are stopped. Here they return once they are ready, and end with the page.
warrener() {
	local log=$HOME/server-${#servers[@]}.log
	case $1:${2:-} in
	*:--help) command warrener "$@" ;;
	serve:*)
		env warrener "$@" >"$log" 2>&1 &
		await $! "$log" curl --silent --fail --output /dev/null "http://$WARRENER_HTTP_ADDR/-/ready"
		;;
	console:*)
		env warrener "$@" --listen 127.0.0.1:0 >"$log" 2>&1 &
		await $! "$log" grep --quiet --no-messages http:// "$log"
		cat "$log"
		;;
	*) command warrener "$@" ;;
	esac
}

# await PID LOG COMMAND... waits until the command succeeds, and fails with the log if the process ends first.
await() {
	servers+=("$1")
	until "${@:3}"; do
		kill -0 "$1" || { cat "$2" && false; }
		sleep 0.05
	done
}

# Only a policy keeps to one vhost. The last -p counts.
rabbitmqctl() {
	[[ $1 == set_policy ]] || { echo "add 'rabbitmqctl $1' to notRun" && false; }
	"$CHECKOUT/deploy/local/rabbitmq" ctl "$WARRENER_TEST_DIR/rabbitmq" "$@" -p "$VHOST"
}
