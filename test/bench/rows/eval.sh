# Scoring the clicks set from records with its linear model, on all cores beside one
# shellcheck shell=bash

need_clicks
quietly ps-partition train.svm >train.psr
quietly ps-worker -o m.psm train.psr

round() {
	timed figures-one ps-eval --threads 1 m.psm train.psr
	timed figures-all ps-eval m.psm train.psr
	timed predict-one ps-eval --threads 1 --predict m.psm train.psr
	timed predict-all ps-eval --predict m.psm train.psr
}

rounds round
target "speed of figures, all cores over one" "$(ratio seconds figures-one figures-all)" '>=' 1.4
target "speed of predictions, all cores over one" "$(ratio seconds predict-one predict-all)" '>=' 1.4
target "MiB, all cores" "$(median figures-all peak_mib)" '<=' 97
