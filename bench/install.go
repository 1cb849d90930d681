package main

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed pi-server.mjs
var piServer []byte

// sh runs a script in dir, with args as $1 and on, and returns its output.
func sh(dir, script string, args ...string) string {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	cmd.Stderr = os.Stderr
	return string(must(cmd.Output()))
}

// install runs a script in a directory of its own, once, and returns the directory.
func (b *bench) install(name, script string) string {
	dir := filepath.Join(b.dir, name)
	if _, err := os.Stat(dir + ".done"); err != nil {
		check(os.RemoveAll(dir))
		check(os.MkdirAll(dir, 0o755))
		sh(dir, script)
		check(os.WriteFile(dir+".done", nil, 0o644))
	}
	return dir
}

// peers returns the commands of the two MCP servers, less their workspace.
func (b *bench) peers() (filesystem, pi []string) {
	dir := b.install("peers", `npm init -y
		npm install --ignore-scripts @modelcontextprotocol/server-filesystem@2026.8.31 @mariozechner/pi-coding-agent@0.73.1`)
	check(os.WriteFile(filepath.Join(dir, "pi-server.mjs"), piServer, 0o644))
	return []string{"node", filepath.Join(dir, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")},
		[]string{"node", filepath.Join(dir, "pi-server.mjs")}
}

func (b *bench) ripgrep() string {
	if version, _ := exec.Command("rg", "--version").Output(); strings.HasPrefix(string(version), "ripgrep 15.") {
		return "rg"
	}
	dir := b.install("ripgrep", `micromamba create -q -y -p "$PWD/env" -c conda-forge 'ripgrep>=15,<16'`)
	return filepath.Join(dir, "env/bin/rg")
}

// linux returns Debian's kernel source, without the two rules that ignore it all.
func (b *bench) linux() string {
	return filepath.Join(b.install("linux", `apt-get download linux-source-6.1
		dpkg-deb -x ./*.deb deb
		tar xf deb/usr/src/linux-source-6.1.tar.xz
		rm -r deb ./*.deb
		sed -i '\,^/\*$,d; \,^!/debian/$,d' linux-source-6.1/.gitignore`), "linux-source-6.1")
}
