# Seconds for the polychoric matrix of a file's columns, without intervals.
suppressMessages(library(lavaan))
items <- read.csv(commandArgs(TRUE)[1])
cat(min(replicate(4, system.time(lavCor(items, ordered = names(items)))[["elapsed"]])))
