package tree

import "time"

// notifier is never there on macOS, whose FSEvents needs cgo.
type notifier struct{}

func newNotifier(string) *notifier { return nil }

func (*notifier) close()                               {}
func (*notifier) add(int) (int, bool)                  { return 0, false }
func (*notifier) mountPoints() map[string]bool         { return nil }
func (*notifier) remove(int)                           {}
func (*notifier) drain(func(int, []byte, Events)) bool { return false }

// Clock reads the clock that file times come from.
func Clock() int64 { return time.Now().UnixNano() }

func watchAllowance() int { return 0 }
