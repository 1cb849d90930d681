package workspace

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// recorderFunc is told when the record is due.
type recorderFunc func()

func (record recorderFunc) Record(_ Planned, commit func(record func()) error) (string, error) {
	return "", commit(record)
}

func TestTheRecordIsWrittenOnceAndBeforeAnyChange(t *testing.T) {
	all := map[string]func(*Tx) error{
		"remove": func(tx *Tx) error { return tx.Put("removed", Node{}) },
		"link":   func(tx *Tx) error { return tx.Put("link", Node{Kind: Symlink, Data: []byte("sub")}) },
		"bulk":   func(tx *Tx) error { return put(tx, strings.Split("abcdefghijklmnopqrstuvwxyz", "")...) },
	}
	maps.Copy(all, plans)
	for name, plan := range all {
		base := oldTree(t)
		before := snapshot(t, base)
		w := open(t, base)
		records := 0
		w.SetRecorder(recorderFunc(func() {
			records++
			now := snapshot(t, base)
			maps.DeleteFunc(now, func(path, _ string) bool { return isTemp(filepath.Base(path)) })
			if !maps.Equal(now, before) {
				t.Errorf("%s: the tree had changed to %q", name, now)
			}
		}))
		_, err := update(t, w, plan)
		must(t, err)
		if records != 1 {
			t.Errorf("%s: %d records", name, records)
		}
	}
}

func TestAReplacedFileIsLetGo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux holds it")
	}
	base := oldTree(t)
	w, err := Open(filepath.Join(base, "root"), Options{StateDir: filepath.Join(base, "state")})
	must(t, err)
	_, err = update(t, w, plans["replace"])
	must(t, err)
	must(t, w.Close())
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, w.Root()) {
			t.Errorf("%s is still open", target)
		}
	}
}
