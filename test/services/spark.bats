load ../lib/helpers

@test "the Spark example trains on tables and vectors, and fails cleanly" {
	PYTHON=$("$ROOT/contrib/install-deps" python-path)
	[ -x "$PYTHON" ] || skip 'no Spark; run "contrib/install-deps python"'
	need java
	mkdir tmp
	gen-clicks 300 1 >train.svm
	export PYSPARK_PYTHON=$PYTHON PYTHONPATH=$ROOT/contrib/spark PYTHONDONTWRITEBYTECODE=1
	export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 TMPDIR=$PWD/tmp
	# So short a run would not repay compiling and checking much of Spark.
	export JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC
		-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Djava.io.tmpdir=$TMPDIR"
	"$PYTHON" "$ROOT/test/python/test_spark.py" 3>&-
	[ -z "$(find tmp -name 'ps-spark.*')" ]
}
