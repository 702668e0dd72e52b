#!/usr/bin/env bash
# Sends one command and prints the reply's body; fails if that is an error.
#
# Usage: call.sh METHOD [TARGET [PARAMETERS]]
#
# It publishes through the management API, since amqp-publish can set neither type nor user_id.
set -euo pipefail

method=$1 target=${2:-} parameters=${3:-}
management=${WARRENER_MANAGEMENT_URL:-http://guest:guest@localhost:15672}
vhost=$(jq -rn --arg name "${VHOST:-/}" '$name | @uri')
replies=reply.$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')

# api METHOD PATH [BODY]. The URL holds a password, so it stays off the command line.
api() {
	curl --silent --show-error --fail --max-time 30 --request "$1" --header 'content-type: application/json' \
		--data-binary "${3:-}" --config - <<<"url = \"${management%/}/api/$2\""
}

user=$(api GET whoami | jq -r .name)
api PUT "queues/$vhost/$replies" '{"durable": true, "arguments": {"x-expires": 60000}}'
trap 'api DELETE "queues/$vhost/$replies"' EXIT

command=$(jq -n --arg method "$method" --arg target "$target" --arg body "$parameters" --arg user "$user" --arg replies "$replies" \
	'{properties: {type: $method, user_id: $user, reply_to: $replies}, routing_key: $target, payload: $body, payload_encoding: "string"}')
api POST "exchanges/$vhost/warrener.control/publish" "$command" >/dev/null

while ((SECONDS < 90)); do
	reply=$(api POST "queues/$vhost/$replies/get" '{"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}')
	case $(jq -r '.[0].properties.type' <<<"$reply") in
	null) sleep 0.2 ;;
	102) ;;
	206) jq -r '.[0].payload' <<<"$reply" ;;
	*)
		jq -r '.[0].payload' <<<"$reply"
		jq -e '.[0].properties.type | tonumber < 400' <<<"$reply" >/dev/null
		exit
		;;
	esac
done
echo 'no reply: the agent is down, or the job is still running' >&2
exit 1
