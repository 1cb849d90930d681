package policy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/testkit"
)

func TestAccountHome(t *testing.T) {
	const passwd = "# comment\nroot:x:0:7:root:/root:/bin/sh\nann:x:7:0:Ann:/home/ann:/bin/sh\nodd:x:8:8:::\n"
	for uid, want := range map[int]string{0: "/root", 7: "/home/ann", 8: "", 9: ""} {
		if got := accountHome(passwd, uid); got != want {
			t.Errorf("uid %d: %q, want %q", uid, got, want)
		}
	}
}

func TestCredentialsAreListedWithoutHome(t *testing.T) {
	home := accountHome(gitdir.ReadSmall("/etc/passwd"), os.Geteuid())
	if home == "" {
		testkit.NotApplicable(t, "this user has no account")
	}
	p, err := New(Config{Root: t.TempDir(), Env: []string{"KUBECONFIG=/a/one:/a/two"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{filepath.Join(hostpath.Real(home), ".ssh"), "/a/one", "/a/two"} {
		if !slices.Contains(p.Credentials(), want) {
			t.Errorf("%s is not listed", want)
		}
	}
}
