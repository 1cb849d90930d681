package loomtools_test

import (
	"os"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

func TestTheFileToolsReadNoCredentialsInTheHomeDirectory(t *testing.T) {
	home := testkit.Dir(t, map[string]string{
		".ssh/id": "made-up", "dotfiles/key": "made-up", ".npmrc": "fund=false", "notes": "made-up, and no secret",
	})
	testkit.Must(t, os.Symlink("../dotfiles/key", home+"/.ssh/linked"))
	testkit.Must(t, os.Symlink(".ssh/id", home+"/shortcut"))
	options := &loomtools.Options{Env: []string{"HOME=" + home}, StateDir: t.TempDir()}
	tools, err := loomtools.Open(home, options)
	testkit.Must(t, err)
	defer tools.Close()

	testkit.OK[any](t, tools, "read_file", testkit.Args{"path": ".npmrc"})
	testkit.Write(t, home, map[string]string{".npmrc": "_authToken=made-up"})
	for _, path := range []string{".ssh/id", "~/.ssh/id", "shortcut", "dotfiles/key", ".npmrc"} {
		testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "read_file", testkit.Args{"path": path}), "credential")
	}
	testkit.Fails(t, tools, tool.Denied, "write_file", testkit.Args{"path": ".ssh/authorized_keys", "content": "x"})
	_, found := testkit.OK[any](t, tools, "grep", testkit.Args{"pattern": "made-up", "include_ignored": true})
	if !strings.Contains(found, "notes") || strings.Count(found, "made-up") != 1 {
		t.Errorf("grep found:\n%s", found)
	}

	options.Sandbox.AllowRead = []string{home + "/.ssh"}
	allowed, err := loomtools.Open(home, options)
	testkit.Must(t, err)
	defer allowed.Close()
	testkit.OK[any](t, allowed, "read_file", testkit.Args{"path": ".ssh/id"})
}
