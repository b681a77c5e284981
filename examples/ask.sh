#!/bin/sh
# Gives the agent a task, and prints its answer: sh ask.sh "Fix the failing test"
# An approval waits for `tether approve`. It needs jq.
set -eu

session=$(tether rpc session/create)
tether rpc session/prompt "$(printf %s "$session" | jq --arg text "$1" '. + {$text}')" >/dev/null
tether rpc session/wait "$session" | jq -r 'if .outcome == "completed" then .text else error(.reason // .outcome) end'
