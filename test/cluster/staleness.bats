load ../lib/helpers

# count_clocks 'RUN OPTIONS' ARG...: three lanes, of which lane 0 is slow.
count_clocks() {
	local options
	read -ra options <<<"$1"
	rm -f read-*
	ps-run -w 3 "${options[@]}" count-clocks "${@:2}"
}

lags_are() {
	[ "$(figure 1 <<<"$output") $(figure 2 <<<"$output")" = "$1 $1" ]
}

@test "no read is staler than s, and with one lane slowed the others reach that bound" {
	for staleness in 0 1 4; do
		run -0 count_clocks '-s 3' "$staleness" 16
		lags_are "$staleness"
	done
}

@test "the bound holds with replicas, over TCP" {
	for staleness in 0 2; do
		run -0 count_clocks '-s 3 -r 1 --listen 127.0.0.1:0' "$staleness" 12
		lags_are "$staleness"
	done
}

@test "at staleness inf the fast lanes make every read before the slow one has pushed" {
	run -0 count_clocks '-s 2' inf 30
	lags_are 29
}

@test "the check fails when reads are one clock staler than it allows" {
	for bound in 0 1 4; do
		run -1 count_clocks '-s 2' $((bound + 1)) 16 "$bound"
		[[ $output == *"wrong read"* ]]
	done
}

@test "an embedded lane reads its own pushes" {
	for staleness in 0 3 inf; do
		run -0 count-clocks "$staleness" 4
		[ "$output" = $'0\t0' ]
	done
}
