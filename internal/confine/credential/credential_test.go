package credential

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
)

func TestCredentialsAreListedWithoutHome(t *testing.T) {
	home := hostpath.AccountHome()
	if home == "" {
		testkit.NotApplicable(t, "this user has no account")
	}
	paths := New([]string{"KUBECONFIG=/a/one:/a/two"}, nil, nil).Paths()
	for _, want := range []string{filepath.Join(hostpath.Real(home), ".ssh"), "/a/one", "/a/two"} {
		if !slices.Contains(paths, want) {
			t.Errorf("%s is not listed", want)
		}
	}
}

func TestWhatIsCovered(t *testing.T) {
	home := testkit.Dir(t, map[string]string{
		".ssh/work/": "", ".aws/": "", "keys/a key": "", "vault/deep": "",
		"dotfiles/id": "", "dotfiles/id.pub": "", "dotfiles/nested": "", "dotfiles/netrc": "", "dotfiles/aws": "",
		"dotfiles/ssh_config":  "Host *\r\n  identityfile = \"~/keys/a key\"\r\n",
		".npmrc":               "fund=false\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://u:made-up@pip.test/\n",
	})
	for link, target := range map[string]string{
		".ssh/id": "../dotfiles/id", ".ssh/id.pub": "../dotfiles/id.pub", ".ssh/config": "../dotfiles/ssh_config",
		".ssh/work/id": "../../dotfiles/nested", ".ssh/more": "../vault", ".ssh/null": os.DevNull, ".ssh/up": "..",
		".netrc": "dotfiles/netrc",
	} {
		testkit.Must(t, os.Symlink(target, filepath.Join(home, link)))
	}
	env := []string{"HOME=" + home}
	set := New(env, []string{home}, nil)
	expect := func(set *Set, want bool, names ...string) {
		t.Helper()
		for _, name := range names {
			if set.Covers(filepath.Join(home, name)) != want {
				t.Errorf("%s: covered should be %v", name, want)
			}
		}
	}
	expect(set, true, ".ssh/id", "dotfiles/id", "dotfiles/nested", "vault/deep", "dotfiles/netrc", "keys/a key",
		".config/pip/pip.conf", ".kube/not-there-yet")
	expect(set, false, ".", "dotfiles/id.pub", "dotfiles/ssh_config", "dotfiles/aws", ".npmrc")
	if set.Covers(os.DevNull) {
		t.Error("the null device is covered")
	}

	testkit.Write(t, home, map[string]string{".npmrc": "//npm.test/:_authToken=made-up\n"})
	testkit.Must(t, os.Symlink("../dotfiles/aws", home+"/.aws/credentials"))
	expect(set, true, ".npmrc", "dotfiles/aws")
	testkit.Write(t, home, map[string]string{".npmrc": "fund=false\n"})
	expect(set, false, ".npmrc")

	expect(New(env, []string{home + "/.ssh"}, nil), false, ".ssh/id", "dotfiles/id", "keys/a key")
	oneKey := New(env, []string{home + "/dotfiles/id"}, nil)
	expect(oneKey, false, "dotfiles/id")
	expect(oneKey, true, "dotfiles/nested")
}
