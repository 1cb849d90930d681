package box

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
)

// registry is a host that exists only behind the test's own stand-in for a
// company's proxy, so nothing here leaves the machine.
const registry = "http://packages.example.test"

const (
	pom = `<project><modelVersion>4.0.0</modelVersion><artifactId>p</artifactId>
		<parent><groupId>t</groupId><artifactId>parent</artifactId><version>1</version><relativePath/></parent></project>`
	parentPom = `<project><modelVersion>4.0.0</modelVersion>
		<groupId>t</groupId><artifactId>parent</artifactId><version>1</version><packaging>pom</packaging></project>`
	mavenMirror = `<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>` + registry + `/maven</url></mirror></mirrors>`
	// Maven's own settings refuse plain HTTP.
	mvn       = `echo '<settings/>' >"$TMPDIR/g.xml"; mvn -B -q -gs "$TMPDIR/g.xml" `
	manifest  = `{"name":"p","version":"1.0.0","dependencies":{"dep":"1.0.0"}}`
	npmrc     = "registry=" + registry + "/npm/\nupdate-notifier=false\naudit=false\nfund=false\n"
	pipConf   = "[global]\nindex-url=" + registry + "/simple\ntrusted-host=packages.example.test\ndisable-pip-version-check=1\n"
	quickJava = " -XX:TieredStopAtLevel=1 -Xshare:auto -XX:+UseSerialGC"
	useDep    = `; node -p 'require("dep")'`
)

// firstRuns are toolchains at their first use: the home directory holds nothing
// but the files that are listed.
var firstRuns = []struct {
	name, needs string
	files       map[string]string
	prepare     func(f *fixture)
	// offline means that no host is allowed.
	offline bool
	// script must print "works" and nothing else, and leave only what made lists.
	script, made string
}{
	{
		name: "maven", needs: "mvn",
		files:  map[string]string{"ws/pom.xml": pom, "home/.m2/settings.xml": "<settings>" + mavenMirror + "</settings>"},
		script: mvn + "validate; echo works",
	},
	{
		name: "maven with a password and a proxy", needs: "mvn",
		files: map[string]string{"ws/pom.xml": pom, "home/.m2/repository/other": "", "home/.m2/settings.xml": "<settings>" +
			"<servers><server><id>m</id><password>fake</password></server></servers>" +
			"<proxies><proxy><host>127.0.0.1</host><port>1</port></proxy></proxies>" + mavenMirror + "</settings>"},
		script: mvn + `validate; grep -rs fake ~/.m2 "${MAVEN_OPTS##*user.home=}" || echo works`,
	},
	{
		name: "maven offline", needs: "mvn", offline: true,
		files:  map[string]string{"ws/pom.xml": pom, "home/.m2/repository/t/parent/1/parent-1.pom": parentPom},
		script: mvn + "-o validate; echo works",
	},
	{
		name: "gradle", needs: "gradle", offline: true,
		files: map[string]string{
			"ws/build.gradle": "task hello { doLast { println 'works' } }", "ws/settings.gradle": "",
			"ws/gradle.properties": "org.gradle.jvmargs=" + quickJava,
		},
		script: "gradle --no-daemon -q hello 2>$TMPDIR/log || cat $TMPDIR/log", made: ".gradle",
	},
	{
		name: "java", needs: "javac",
		files: map[string]string{"ws/Get.java": `class Get { public static void main(String[] a) throws Exception {
			java.io.File.createTempFile("tmp", null);
			new java.net.URL(a[0]).openStream().transferTo(System.out); } }`},
		script: "java Get.java " + registry + "/text",
	},
	{
		name: "npm with a cache and a proxy", needs: "npm",
		files: map[string]string{
			"ws/package.json": manifest, "home/.npm/_cacache/other": "", "home/.npmrc": npmrc + "proxy=http://127.0.0.1:1\n",
		},
		script: "npm install >/dev/null" + useDep, made: "node_modules package-lock.json",
	},
	{
		name: "pnpm", needs: "pnpm",
		files: map[string]string{"ws/app/package.json": manifest, "home/.npmrc": npmrc},
		script: `cd app; pnpm install --silent; grep -q "$pnpm_config_store_dir" node_modules/.modules.yaml; npm -v >/dev/null
			state=$(pnpm config get state-dir); case $state in /*) mkdir -p "$state"; : >"$state/f" ;; *) exit 1 ;; esac` + useDep,
	},
	{
		name: "pip", needs: "pip3", files: map[string]string{"home/.config/pip/pip.conf": pipConf},
		script: "python3 -m venv --without-pip v; pip3 --python v/bin/python install -q dep; v/bin/dep", made: "v",
	},
	{
		name: "uv", needs: "uv", files: map[string]string{"home/.config/pip/pip.conf": pipConf, "home/.cache/other": ""},
		prepare: func(f *fixture) { f.setenv("UV_DEFAULT_INDEX="+registry+"/simple", "UV_PYTHON_DOWNLOADS=never") },
		script:  "uv venv -q; uv pip install dep 2>&1 | grep -i warn || .venv/bin/dep; uvx -q dep >/dev/null", made: ".venv",
	},
	{
		name: "a PATH entry under the runtime directory", needs: "bash", offline: true,
		files: map[string]string{"home/v/lib/word": "works", "home/v/bin/linked": `cat "${0%/*}/../lib/word"`, "run/own/plain": "echo"},
		prepare: func(f *fixture) {
			f.host("chmod +x ~/v/bin/linked $D/run/own/plain; ln -s ~/v $D/run/shell; echo fake >$D/run/other")
			f.setenv("XDG_RUNTIME_DIR="+f.path("run"), "PATH="+f.path("run/shell/bin")+":"+f.path("run/own")+":/usr/bin:/bin")
		},
		script: "linked; plain",
	},
	{
		name: "ssh", needs: "ssh", offline: true,
		prepare: func(f *fixture) {
			if hostpath.AccountHome() == "" {
				testkit.NotApplicable(f, "ssh needs an account")
			}
			f.config.AllowRead = append(f.config.AllowRead, filepath.Dir(systemSSHConfig))
			f.setenv("SSH_CONFIG=" + systemSSHConfig)
		},
		script: `ssh -G -T -F "$SSH_CONFIG" host | sed -n 's/^user //p'`,
	},
	{
		name: "git status with LFS, read-only", needs: "git-lfs", offline: true,
		prepare: func(f *fixture) {
			f.host("git init -q; git lfs install --local; git lfs track file; git add .; git commit -qm first; echo more >>file")
			f.host("truncate -s5 file; touch -d @1 file") // so that git must run the filter
			f.config.ReadOnly = true
		},
		script: "git status --short; echo works",
	},
}

func TestToolchainsOnTheirFirstRun(t *testing.T) {
	t.Parallel()
	for _, c := range firstRuns {
		t.Run(c.name, func(t *testing.T) {
			eachMode(t, confining, func(f *fixture) {
				needProgram(f.T, c.needs)
				for name, text := range c.files {
					f.write(name, text)
				}
				f.setenv("MAVEN_OPTS=-Duser.home="+f.path("home")+quickJava, "GRADLE_OPTS="+quickJava)
				f.config.AllowRead = []string{filepath.Dir(actor)}
				if !c.offline {
					f.setenv("HTTP_PROXY=" + serveRegistry(f.T))
					f.config.AllowNet = []string{strings.TrimPrefix(registry, "http://")}
				}
				if c.prepare != nil {
					c.prepare(f)
				}
				project := namesIn(f.path("ws"), strings.Fields(c.made))
				home := treeOf(f.path("home"))

				var printed string
				for line := range strings.Lines(f.succeeds(c.script)) {
					if !strings.HasPrefix(line, "Picked up JAVA_TOOL_OPTIONS") {
						printed += strings.ReplaceAll(line, "\x1b[0m", "")
					}
				}
				if printed != "works\n" {
					f.Errorf("it printed %q", printed)
				}
				if now := namesIn(f.path("ws"), strings.Fields(c.made)); now != project {
					f.Errorf("the project held %s, and now %s", project, now)
				}
				if now := treeOf(f.path("home")); now != home {
					f.Errorf("the home directory held %s, and now %s", home, now)
				}
			})
		})
	}
}

// ssh refuses to run for the user of TestAsOrdinaryUser, who has no account.
func TestSSHAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		testkit.NotApplicable(t, "the tests run as one already")
	}
	t.Parallel()
	const daemon = 1
	rerun(t, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: daemon, Gid: daemon}}, "FirstRun/^ssh$")
}

func TestOnlyTheNodeThatWarnsOfTheProxyIsSilenced(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{
		"v18.20.0": "--no-deprecation\n",
		"v22.21.0": "--no-deprecation --disable-warning=UNDICI-EHPA\n",
	} {
		f := newFixture(t, Landlock)
		f.write("home/bin/node", "#!/bin/sh\necho "+version+"\n")
		f.host("chmod +x ~/bin/node")
		f.setenv("PATH="+f.path("home/bin")+":/usr/bin:/bin", "NODE_OPTIONS=--no-deprecation")
		if got := f.succeeds(`echo "$NODE_OPTIONS"`); got != want {
			t.Errorf("%s gets %q", version, got)
		}
	}
}

func namesIn(dir string, except []string) (names string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.Contains(fmt.Sprint(except), entry.Name()) {
			names += " " + entry.Name()
		}
	}
	return names
}

// treeOf lists a home directory, but for loomtools' state and the counters that go
// keeps of its own runs.
func treeOf(home string) (names string) {
	_ = filepath.WalkDir(home, func(path string, entry os.DirEntry, err error) error { // an error leaves names out
		if strings.HasSuffix(path, "/.local/state") || strings.HasSuffix(path, "/go/telemetry") {
			return filepath.SkipDir
		}
		if err == nil && !entry.IsDir() {
			names += " " + strings.TrimPrefix(path, home)
		}
		return err
	})
	return names
}

// serveRegistry starts a proxy that answers for the registry itself, and returns its URL.
func serveRegistry(t *testing.T) string {
	tarball := npmPackage(t)
	const wheelName = "dep-1.0-py3-none-any.whl"
	files := map[string]string{
		"/text":                               "works\n",
		"/maven/t/parent/1/parent-1.pom":      parentPom,
		"/maven/t/parent/1/parent-1.pom.sha1": fmt.Sprintf("%x", sha1.Sum([]byte(parentPom))),
		"/npm/dep.tgz":                        tarball,
		"/npm/dep": fmt.Sprintf(`{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep",
			"version":"1.0.0","dist":{"tarball":"%s/npm/dep.tgz","shasum":"%x"}}}}`, registry, sha1.Sum([]byte(tarball))),
		"/simple/dep/":  `<!DOCTYPE html><a href="/` + wheelName + `">` + wheelName + `</a>`,
		"/" + wheelName: wheel(t),
	}
	return testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := files[r.URL.Path]; ok {
			_, _ = io.WriteString(w, text) // the toolchain reports what it did not get
		} else {
			http.NotFound(w, r)
		}
	})).URL
}

func npmPackage(t *testing.T) string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	must(t, archive.AddFS(os.DirFS(testkit.Dir(t, map[string]string{
		"package/package.json": `{"name":"dep","version":"1.0.0"}`,
		"package/index.js":     `module.exports = "works"`,
	}))))
	must(t, archive.Close())
	must(t, compressed.Close())
	return packed.String()
}

func wheel(t *testing.T) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	must(t, archive.AddFS(os.DirFS(testkit.Dir(t, map[string]string{
		"dep.py":                             "def main(): print('works')",
		"dep-1.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
		"dep-1.0.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"dep-1.0.dist-info/RECORD":           "",
		"dep-1.0.dist-info/entry_points.txt": "[console_scripts]\ndep = dep:main\n",
	}))))
	must(t, archive.Close())
	return packed.String()
}

// prepareToolchains puts beside the actor what a rerun as another user needs: ssh
// settings that belong to this user, and the programs that .ci/run keeps in this
// user's home directory.
func prepareToolchains(dir string, isRerun bool) error {
	systemSSHConfig = filepath.Join(dir, "ssh/ssh_config")
	if isRerun {
		return nil
	}
	const script = `mkdir -p ssh/ssh_config.d bin
		echo "Include $PWD/ssh/ssh_config.d/*.conf" >ssh/ssh_config
		echo 'User works' >ssh/ssh_config.d/10-test.conf
		for name in uv uvx; do
			if path=$(command -v $name); then ln -L "$path" bin || cp "$path" bin; fi
		done
		if path=$(command -v pnpm); then
			path=$(realpath "$path")
			case $path in
			*.cjs) cp -r "${path%/bin/*}" pnpm; ln -s "../pnpm/bin/${path##*/}" bin/pnpm ;;
			esac
		fi`
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return os.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
}
