package toolchain

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
)

// Tool is a toolchain that downloads packages.
type Tool string

// The toolchains whose registries are known.
const (
	Go    Tool = "go"
	Npm   Tool = "npm"
	Pip   Tool = "pip"
	Cargo Tool = "cargo"
	Maven Tool = "mvn"
)

// Registries returns the HOST:PORT of every registry that the installed
// toolchains would use.
func (a *Asker) Registries() []string {
	tools := []Tool{Go, Npm, Pip, Cargo, Maven}
	found := make([][]string, len(tools))
	var asking sync.WaitGroup
	for i, tool := range tools {
		asking.Go(func() { found[i] = a.RegistriesOf(tool) })
	}
	asking.Wait()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(found...))))
}

// RegistriesOf returns those of one toolchain, or none if it is not installed.
func (a *Asker) RegistriesOf(tool Tool) (addresses []string) {
	var links []string
	switch tool {
	case Go:
		links = a.goRegistries()
	case Npm:
		links = a.npmRegistries()
	case Pip:
		links = a.pipRegistries()
	case Cargo:
		links = a.cargoRegistries()
	case Maven:
		links = a.mavenRegistries()
	}
	for _, link := range links {
		u, err := url.Parse(strings.TrimSpace(link))
		if err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") {
			addresses = append(addresses, netrule.Address(u))
		}
	}
	return addresses
}

// GoProxy returns the go command's GOPROXY, its default included, or "".
func (a *Asker) GoProxy() string { return a.goSettings().GOPROXY }

func (a *Asker) goSettings() (settings struct{ GOPROXY, GOSUMDB string }) {
	_ = json.Unmarshal([]byte(a.Output("go", "env", "-json", "GOPROXY", "GOSUMDB")), &settings) // go may be missing
	return settings
}

func (a *Asker) goRegistries() (links []string) {
	settings := a.goSettings()
	places := strings.FieldsFunc(settings.GOPROXY, func(r rune) bool { return r == ',' || r == '|' })
	// The checksum database is NAME, NAME+KEY, or one of those and then its URL.
	switch sums := strings.Fields(settings.GOSUMDB); len(sums) {
	case 1:
		name, _, _ := strings.Cut(sums[0], "+")
		places = append(places, name)
	case 2:
		places = append(places, sums[1])
	}
	for _, place := range places {
		place = strings.TrimSpace(place)
		switch {
		case strings.Contains(place, "://"):
			links = append(links, place)
		case strings.ContainsAny(place, ".:"): // which "direct" and "off" do not
			links = append(links, "https://"+place)
		}
	}
	return links
}

func (a *Asker) npmRegistries() (links []string) {
	var settings map[string]any
	_ = json.Unmarshal([]byte(a.Output("npm", "config", "list", "--json", "--global")), &settings) // npm may be missing
	for key, value := range settings {
		if link, ok := value.(string); ok && IsNpmRegistry(key) {
			links = append(links, link)
		}
	}
	// npm leaves a URL that holds a password out of its list, and will not print it.
	if settings != nil && settings["registry"] == nil {
		links = append(links, a.env().Get("npm_config_registry"), a.env().Get("NPM_CONFIG_REGISTRY"))
		for line := range strings.Lines(a.read(Npmrc(a.env()))) {
			if key, link, _ := strings.Cut(line, "="); IsNpmRegistry(key) {
				links = append(links, link)
			}
		}
	}
	return links
}

// IsNpmRegistry reports whether a key of npm's settings names a registry.
func IsNpmRegistry(key string) bool {
	key = strings.TrimSpace(key)
	return key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

func (a *Asker) pipRegistries() (links []string) {
	pip := "pip3"
	if a.Find(pip) == "" {
		pip = "pip"
	}
	if a.Find(pip) == "" && a.Find("uv") == "" {
		return nil
	}
	// Each line is SECTION.KEY='VALUE', and the environment has the section :env:.
	settings := make(map[string]string)
	for line := range strings.Lines(a.Output(pip, "config", "list")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " ")
	}
	get := func(key string) string {
		variable := a.env().Get("PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_")))
		return cmp.Or(variable, settings["install."+key], settings["global."+key])
	}
	const pypi = "https://pypi.org/"
	links = strings.Fields(cmp.Or(get("index-url"), pypi) + " " + get("extra-index-url") + " " + get("find-links"))
	if slices.ContainsFunc(links, func(link string) bool { return strings.HasPrefix(link, pypi) }) {
		links = append(links, "https://files.pythonhosted.org/") // where its pages point
	}
	return links
}

// cargoRegistries reads cargo's settings, since a stable cargo cannot print them.
func (a *Asker) cargoRegistries() (links []string) {
	if a.Find("cargo") == "" {
		return nil
	}
	home := a.env().Dir("CARGO_HOME", ".cargo")
	var settings struct {
		Source map[string]struct {
			Registry    string
			ReplaceWith string `toml:"replace-with"`
		}
		Registries map[string]struct{ Index string }
	}
	text := cmp.Or(a.read(filepath.Join(home, "config")), a.read(filepath.Join(home, "config.toml")))
	if toml.Unmarshal([]byte(text), &settings) != nil {
		return nil // cargo would not run either
	}
	var indexes []string
	for _, source := range settings.Source {
		if source.ReplaceWith == "" {
			indexes = append(indexes, source.Registry)
		}
	}
	for _, registry := range settings.Registries {
		indexes = append(indexes, registry.Index)
	}
	for _, pair := range a.env() {
		name, index, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			indexes = append(indexes, index)
		}
	}
	for _, index := range indexes {
		index = strings.TrimPrefix(index, "sparse+")
		links = append(append(links, index), a.cargoDownloads(home, index)...)
	}
	if settings.Source["crates-io"].ReplaceWith == "" {
		links = append(links, "https://index.crates.io/", "https://static.crates.io/")
	}
	return links
}

// cargoDownloads returns where an index keeps its crates, if cargo has used it.
func (a *Asker) cargoDownloads(home, index string) (links []string) {
	u, err := url.Parse(index)
	if err != nil || u.Host == "" {
		return nil
	}
	copies, _ := filepath.Glob(filepath.Join(home, "registry/index", u.Hostname()+"-*", "config.json"))
	for _, file := range copies {
		var config struct{ DL string }
		if json.Unmarshal([]byte(a.read(file)), &config) == nil {
			links = append(links, config.DL)
		}
	}
	return links
}

func (a *Asker) mavenRegistries() (links []string) {
	mvn := a.Find("mvn")
	if mvn == "" {
		return nil
	}
	centralIsMirrored := false
	installation := filepath.Dir(filepath.Dir(hostpath.Real(mvn)))
	for _, dir := range []string{MavenHome(a.env()), filepath.Join(installation, "conf")} {
		settings := ParseMavenSettings(a.read(filepath.Join(dir, "settings.xml")), a.env())
		links = append(links, settings.Repositories...)
		centralIsMirrored = centralIsMirrored || settings.MirrorsCentral
	}
	if !centralIsMirrored {
		links = append(links, "https://repo.maven.apache.org/")
	}
	return links
}
