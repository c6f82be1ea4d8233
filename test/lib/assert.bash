# Checks that fail when what they compare is missing, where cmp, [ and awk would pass.

# same FILE FILE: they hold the same bytes, and some.  Either may be "-" or a pipe.
same() {
	cmp_gives 0 "$@"
}

# differ FILE FILE: both hold bytes, and not the same.
differ() {
	cmp_gives 1 "$@"
}

cmp_gives() {
	local copy=$BATS_TEST_TMPDIR.$BASHPID first=$2 second=$3 status=0
	[ -f "$2" ] || { first=$copy.first && cat "$2" >"$first"; } || return
	[ -f "$3" ] || { second=$copy.second && cat "$3" >"$second"; } || return
	cmp -s "$first" "$second" || status=$?
	[[ $status == "$1" && -s $first && -s $second ]] && return
	wc -c "$first" "$second" >&2
	diff "$first" "$second" | sed -n 1,40p >&2
	return 1
}

# equal TEXT TEXT: they are the same, and not empty.
equal() {
	[[ -n $1 && $1 == "$2" ]] && return
	printf 'empty, or not equal: "%s" and "%s"\n' "$1" "$2" >&2
	return 1
}

# holds EXPRESSION: it is true in awk, and made of numbers.  Awk would take "nan" or "null" for a
# variable that is 0, join two numbers into one, and see a sign in "- 1" where an operand is missing.
holds() {
	local word='[a-z_]' numbers='[0-9.)][[:space:]]+[0-9.(]'
	local no_operand='(^|[-+*/^(<>=&|])[[:space:]]*[-+/][[:space:]]' rest=${1,,}
	rest=${rest//exp(/(} rest=${rest//log(/(} rest=${rest//sqrt(/(} rest=${rest//[0-9]e/0}
	[[ ! $rest =~ $word|$numbers|$no_operand ]] && awk "BEGIN { exit !($1) }" && return
	echo "does not hold: $1" >&2
	return 1
}

# finite: a filter that fails on no input, nan or inf.  In mawk, nan equals every number.
finite() {
	awk '{ print } tolower($0) ~ /(^|[^a-z])(nan|inf)([^a-z]|$)/ { bad = 1 }
		END { if (bad || !NR) { print "empty, or not finite" >"/dev/stderr"; exit 1 } }'
}
