package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// ServersVariable names the directory in which .ci/run installs language servers, and
// projects to try them on.
const ServersVariable = "LOOMTOOLS_TEST_SERVERS"

// Installed returns the path of something that .ci/run puts beside the language servers, or ends
// the test as Lacks does.
func Installed(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(os.Getenv(ServersVariable), rel)
	if _, err := os.Stat(path); err != nil || os.Getenv(ServersVariable) == "" {
		Lacks(t, "%s is not installed in $%s", rel, ServersVariable)
	}
	return path
}

var goCaches = sync.OnceValue(func() []string {
	out, _ := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output() // then they start cold
	build, modules, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return []string{"GOCACHE=" + build, "GOMODCACHE=" + modules}
})

// ServerEnv is Env with the language servers first in PATH, and with Go's caches.
func ServerEnv(t testing.TB) []string {
	env := Env(t, goCaches()...)
	if dir := os.Getenv(ServersVariable); dir != "" {
		env = append(env, "PATH="+dir+"/bin:"+dir+"/node_modules/.bin:"+os.Getenv("PATH"))
	}
	return env
}
