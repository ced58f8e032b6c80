package service

import "github.com/bailey-runtime/bailey/schemas/fold"

// Open is for the Recorder: the runs that are open after the message which it
// is being shown. It must not change or keep them.
func (l *Loop) Open() []*fold.Run { return l.table.open }
