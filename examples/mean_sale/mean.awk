#!/usr/bin/awk -f
# Right as a reducer, and wrong as a combiner: a mean of means is not the mean.
BEGIN { FS = "\t" }
function flush() { if (count) print key "\t" sum / count }
$1 != key { flush(); key = $1; sum = count = 0 }
{ sum += $2; count++ }
END { flush() }
