package history

import "golang.org/x/sys/unix"

func birthTime(_ int, _ string, st *unix.Stat_t) int64 { return st.Btim.Nano() }

func isBeingWritten(int) bool { return false }
