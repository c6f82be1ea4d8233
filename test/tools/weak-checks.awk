# usage: awk -f weak-checks.awk FILE...
# Print each line of a bats file or helper that could pass when it should fail, or fail by chance.

# The line without its comment, with Q for an opening quote and T for text within double quotes.
# What $(...) runs within them stays.
function code_of(line,    code, i, c, top) {
	for (i = 1; i <= length(line); i++) {
		c = substr(line, i, 1)
		top = open[depth]
		if (top == "'") {
			depth -= c == "'"
		} else if (c == "\\") {
			code = code (i++ == length(line) ? c : "")
		} else if (top == "$'") {
			depth -= c == "'"
		} else if (top == "\"") {
			depth -= c == "\""
			if (substr(line, i, 2) == "$(") {
				open[++depth] = "("
				code = code substr(line, i++, 2)
			} else if (c !~ /[" ]/) {
				code = code "T"
			}
		} else if (c == "#" && substr(" " line, i, 1) ~ /[ \t]/) {
			break
		} else if (c == "'" || c == "\"") {
			open[++depth] = c == "'" && substr(" " line, i, 1) == "$" ? "$'" : c
			code = code "Q"
		} else {
			if (top == "(" && c == "(")
				open[++depth] = c
			depth -= top == "(" && c == ")"
			code = code c
		}
	}
	return code
}

function report(line, advice) {
	print FILENAME ":" line ": " advice
}

# Only the last command of a function may be one whose failure "set -e" ignores.
function ignored_by_errexit(code) {
	while (gsub(/\([^()]*\)|\{[^{}]*\}/, "", code) || sub(/\[\[([^]]|\][^]])*\]\]/, "", code))
		continue
	sub(/.*; /, "", code)
	if (code ~ /^(if|elif|while|until) |\|\||&& (return|exit|break|continue)/)
		return 0
	return code ~ /^! |&&/
}

function check(code) {
	if (ignored && code != "}")
		report(ignored, "the status of \"! a\" or \"a && b\" is ignored here")
	ignored = ignored_by_errexit(code) ? first : 0
	if (code ~ /(^|[|;&({] *|run [-!][0-9]* )(cmp|diff) / && FILENAME !~ /assert\.bash$/ &&
	    code !~ /^diff (-r|\/dev\/null) [^<-]*$/)
		report(first, "use \"same\" or \"differ\": cmp and diff pass on two empty inputs")
	if (code ~ /\[ Q\$\([^(].*\) (=|==|!=) +Q\$\([^(].*\) \]/)
		report(first, "use \"equal\" or \"differ\": both sides may be empty")
	if (code ~ /(^|[;&|] |^([A-Z_]+=[^ ]* +)+)run / && code !~ /run +(-[0-9]|! |Q)/)
		report(first, "say which status \"run\" expects")
	sub(/\|\| true; \} \| head|\| head -c -/, "", code)
	if (code ~ /[^|]\| +(head|grep -[a-zA-Z]*[qm])/)
		report(first, "a reader that stops early may fail the pipeline: use sed -n, or grep without -q")
	if (code == "teardown() {")
		in_teardown = 1
	if (code == "}" && in_teardown && previous != "common_teardown")
		report(first, "end a teardown with common_teardown, or its failure is lost")
	if (code == "setup() {")
		lacks_setup = 1
	if (code ~ /^(common_setup|setup_job)$/)
		lacks_setup = 0
	if (code == "}" && lacks_setup)
		report(first, "a setup must call common_setup")
	if (code == "}")
		in_teardown = lacks_setup = 0
	previous = code
}

FNR == 1 {
	if (depth || here_end != "")
		print "cannot follow the quotes in the file before " FILENAME
	depth = ignored = 0
}

here_end != "" {
	if ($1 == here_end)
		here_end = ""
	next
}

{
	if (command == "")
		first = FNR
	code = code_of($0)
	if (code ~ /(^|[^<])<<-?(Q|[A-Z])/ && match($0, /<<-?'?[A-Z]+/)) {
		here_end = substr($0, RSTART, RLENGTH)
		gsub(/[^A-Z]/, "", here_end)
	}
	gsub(/^[ \t]+|[ \t]+$/, "", code)
	command = command (command == "" || code == "" ? "" : " ") code
	if (depth || sub(/ *\\$/, "", command) || command ~ /(\||&&)$/ || command == "")
		next
	check(command)
	command = ""
}
