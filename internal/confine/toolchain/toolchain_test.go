package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
)

// The toolchains here only print their settings. No host is contacted.

const mavenSettings = "\ufeff" + `<?xml version="1.0" encoding="ISO-8859-1"?>
<settings xmlns="urn:example">
  <!-- the old password was made-up-1 -->
  <localRepository>${user.home}/repo</localRepository>
  <servers><server><id>m</id><password>made-up-2</password></server></servers>
  <proxies><proxy><host>proxy.test</host></proxy></proxies>
  <mirrors>
    <mirror><mirrorOf>*, !other</mirrorOf><url> https://u:made-up-3@maven.test/a?b&amp;c </url></mirror>
    <mirror><mirrorOf>x</mirrorOf><url>http://blocked.test/</url><blocked>true</blocked></mirror>
  </mirrors>
  <profiles>
    <profile><id>on</id><properties><sonar.token>made-up-4</sonar.token></properties>
      <repositories><repository><url>http://${env.NEXUS}/r</url></repository></repositories></profile>
    <profile><id>off</id><repositories><repository><url>http://off.test/</url></repository></repositories></profile>
  </profiles>
  <activeProfiles><activeProfile>on</activeProfile></activeProfiles>
</settings>`

var settingsOf = map[Tool]struct {
	file, text string
	want       []string
}{
	Go: {".config/go/env", "GOPROXY=https://go.test/m|10.0.0.5:3000,direct\nGOSUMDB=sum.test+key\n",
		[]string{"10.0.0.5:3000", "go.test:443", "sum.test:443"}},
	Npm: {".npmrc", "registry=http://npm.test:4873/\r\n@corp:registry=https://corp.test/\r\n",
		[]string{"corp.test:443", "npm.test:4873"}},
	Pip: {".config/pip/pip.conf", "[global]\nindex-url = https://u:p@pip.test/simple\nextra-index-url =\n  http://a.test\n  http://b.test\n",
		[]string{"a.test:80", "b.test:80", "pip.test:443"}},
	Cargo: {".cargo/config.toml", "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://cargo.test/i/'\n",
		[]string{"cargo.test:443", "crates.test:443"}},
	Maven: {".m2/settings.xml", mavenSettings, []string{"maven.test:443", "nexus.test:8081"}},
}

func TestRegistriesAreTheUsersAndNeverTheWorkspaces(t *testing.T) {
	for tool, c := range settingsOf {
		t.Run(string(tool), func(t *testing.T) {
			t.Parallel()
			testkit.Need(t, string(tool))
			dir := testkit.Dir(t, map[string]string{
				"home/" + c.file: c.text,
				"home/.cargo/registry/index/cargo.test-1/config.json": `{"dl":"https://crates.test/{crate}"}`,
				"ws/settings": c.text,
			})
			home := filepath.Join(dir, "home")
			env := hostpath.Env{"HOME=" + home, "PATH=/usr/bin:" + os.Getenv("PATH"), "NEXUS=nexus.test:8081"}
			mirrors := func(untrusted string) []string {
				found := slices.Sorted(slices.Values(New(env, []string{untrusted}).RegistriesOf(tool)))
				return slices.DeleteFunc(found, func(address string) bool { return !slices.Contains(c.want, address) })
			}
			if got := mirrors(filepath.Join(dir, "ws")); !slices.Equal(got, c.want) {
				t.Errorf("the user's settings give %q, want %q", got, c.want)
			}
			if got := mirrors(home); len(got) > 0 {
				t.Errorf("with the home directory as the workspace: %q", got)
			}
			testkit.Must(t, os.Remove(filepath.Join(home, c.file)))
			testkit.Must(t, os.Symlink(filepath.Join(dir, "ws/settings"), filepath.Join(home, c.file)))
			if got := mirrors(filepath.Join(dir, "ws")); len(got) > 0 {
				t.Errorf("with settings that link into the workspace: %q", got)
			}
		})
	}
}

func TestAMirrorReplacesTheDefault(t *testing.T) {
	testkit.Need(t, "cargo")
	env := testkit.Env(t)
	if got := New(env, nil).RegistriesOf(Cargo); len(got) != 2 {
		t.Errorf("by default: %q", got)
	}
	testkit.Write(t, hostpath.Env(env).Home(), map[string]string{settingsOf[Cargo].file: settingsOf[Cargo].text})
	if got := New(env, nil).RegistriesOf(Cargo); !slices.Equal(got, []string{"cargo.test:443"}) {
		t.Errorf("with a mirror: %q", got)
	}
}

func TestNpmsRegistryWithALogin(t *testing.T) {
	testkit.Need(t, "npm")
	env := testkit.Env(t)
	testkit.Write(t, hostpath.Env(env).Home(), map[string]string{".npmrc": "registry=https://u:made-up@npm.test/\n"})
	if got := New(env, nil).RegistriesOf(Npm); !slices.Contains(got, "npm.test:443") {
		t.Errorf("got %q", got)
	}
}

func TestNothingFromTheWorkspaceIsRun(t *testing.T) {
	dir := testkit.Dir(t, map[string]string{"ws/bin/": "", "bin/": ""})
	ws := filepath.Join(dir, "ws")
	testkit.Must(t, os.WriteFile(ws+"/bin/tool", []byte("#!/bin/sh\necho ran\n"), 0o755))
	testkit.Must(t, os.Symlink("../ws/bin/tool", dir+"/bin/tool"))
	testkit.Must(t, os.Symlink("/bin/echo", ws+"/hop"))
	testkit.Must(t, os.Symlink(ws+"/hop", dir+"/bin/hop"))
	env := hostpath.Env{"PATH=" + ws + "/bin:" + dir + "/bin:.:/usr/bin:/bin", "PYTHONPATH=/lib:" + ws + "/src", "KEPT=/lib"}
	if got := New(env, nil).Output("tool"); got != "ran" {
		t.Fatalf("with nothing untrusted: %q", got)
	}
	asker := New(env, []string{ws})
	if got := asker.Output("tool") + asker.Output("hop", "ran"); got != "" {
		t.Errorf("got %q", got)
	}
	if got := asker.Output("sh", "-c", `echo "$PWD,$PYTHONPATH,$KEPT"`); got != "/,,/lib" {
		t.Errorf("got %q", got)
	}
}

func TestPublicMavenSettings(t *testing.T) {
	env := hostpath.Env{"HOME=/home/u", "NEXUS=nexus.test"}
	public := PublicMavenSettings(mavenSettings)
	got := ParseMavenSettings(public, env)
	wantRepositories := []string{"https://maven.test/a?b&c", "http://nexus.test/r"}
	if strings.Contains(public, "made-up") || got.HasProxy || !got.MirrorsCentral ||
		got.LocalRepository != "/home/u/repo" || !slices.Equal(got.Repositories, wantRepositories) {
		t.Errorf("%+v from\n%s", got, public)
	}
	if !ParseMavenSettings(mavenSettings, env).HasProxy {
		t.Error("the proxy was not seen")
	}
	for _, broken := range []string{"", "made-up", "<settings><password>made-up"} {
		if got := PublicMavenSettings(broken); got != "<settings/>" {
			t.Errorf("%q gives %q", broken, got)
		}
	}
}
