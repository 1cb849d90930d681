package loomtools_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
)

func TestUndoStopsOnceAtARevokedRoot(t *testing.T) {
	t.Parallel()
	root, further := testkit.Dir(t, nil), testkit.Dir(t, nil)
	options := loomtools.Options{StateDir: testkit.Dir(t, nil), Env: testkit.Env(t)}
	tools, err := loomtools.Open(root, &options)
	testkit.Must(t, err)
	defer tools.Close()
	permissions := loomtools.PermissionsOf(root, &options)
	grant := loomtools.Grant{Kind: loomtools.GrantDir, Value: further}
	_, err = permissions.Allow(grant, false)
	testkit.Must(t, err)
	files := []string{filepath.Join(root, "first"), filepath.Join(further, "second")}
	for _, file := range files {
		testkit.OK[any](t, tools, "write_file", args{"path": file, "content": "1"})
	}
	testkit.Must(t, permissions.Revoke(grant))
	wantLeft := func(want string) {
		t.Helper()
		var left []string
		for _, file := range files {
			if _, err := os.Stat(file); err == nil {
				left = append(left, filepath.Base(file))
			}
		}
		if got := strings.Join(left, " "); got != want {
			t.Fatalf("left are %q, want %q", got, want)
		}
	}

	if _, text := testkit.OK[any](t, tools, "undo", args{"steps": 2}); !strings.Contains(text, "no longer granted") {
		t.Errorf("it says %s", text)
	}
	wantLeft("first second")
	testkit.OK[any](t, tools, "undo", args{})
	wantLeft("second")
	_, err = tools.Undo(t.Context(), loomtools.UndoOptions{}) // the user still can
	testkit.Must(t, err)
	wantLeft("")
}
