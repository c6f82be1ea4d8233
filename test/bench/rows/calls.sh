# Pushes and pulls of 100,000 random keys, other ones each call, with 5 million stored, on loopback TCP
# shellcheck shell=bash

CALLS=50 KEYS=100000
head -c $((CALLS * KEYS * 8)) /dev/urandom >keys

# socket_rate NAME BYTES_OUT BYTES_BACK: each for a key.
socket_rate() {
	floor socket $CALLS $(($2 * KEYS)) $(($3 * KEYS)) |
		awk -v name="$1" -v keys=$((CALLS * KEYS)) '{ print name "\t" keys / 1e6 / $2 }' | record socket
}

round() {
	socket_rate push_mkeys_per_s 16 0
	socket_rate pull_mkeys_per_s 8 8
	quietly ps-run --listen 127.0.0.1:0 --insecure calls keys | record waiting
	quietly ps-run --listen 127.0.0.1:0 --insecure calls keys overlap | record overlapped
	quietly ps-run --listen 127.0.0.1:0 calls keys overlap | record overlapped-key
}

rounds round
for call in push pull; do
	target "million keys a second, $call, overlapped" "$(median overlapped ${call}_mkeys_per_s)" '>=' 45
	target "the same, waiting for each call" "$(median waiting ${call}_mkeys_per_s)" '>=' 45
	note "overlapped over a plain socket" "$(ratio ${call}_mkeys_per_s overlapped socket)"
done
