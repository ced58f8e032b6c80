package statx

// code is empty: there is no library for this processor.
var code []byte
