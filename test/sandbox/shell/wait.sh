# shellcheck shell=bash
# Retries a command for up to two minutes, then gives up with the end of every log.
wait_until() {
  local deadline=$((SECONDS + 120))
  until "$@" &>/dev/null; do
    if ((SECONDS > deadline)); then
      echo "sandbox: gave up waiting for: $*" >&2
      tail -n 5 "$SANDBOX"/logs/*.log >&2
      return 1
    fi
    sleep 0.3
  done
}
