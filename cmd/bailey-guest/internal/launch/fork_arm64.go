package launch

// forkCalls are the ways to start a process, other than clone.
var forkCalls []uint32
