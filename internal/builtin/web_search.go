package builtin

import (
	"example.com/loomtools/search"
	"example.com/loomtools/tool"
)

const webSearchDescription = `Search the web, for documentation, error messages and whatever is newer than you know. Gives titles, URLs and snippets.`

// searchSetting names what would configure the search.
func searchSetting(e *Engines) string {
	if pinned := e.Workspace.Env().Get("LOOM_SEARCH_PROVIDER"); pinned != "" {
		return "LOOM_SERVER_URL, or the settings of " + pinned + ", which LOOM_SEARCH_PROVIDER pins"
	}
	return "LOOM_SERVER_URL, or a provider: BRAVE_API_KEY, SERPER_API_KEY, SEARXNG_URL, or GOOGLE_CSE_API_KEY and GOOGLE_CSE_CX"
}

func webSearch(e *Engines) tool.Tool {
	return search.NewTool("web_search", webSearchDescription, e.Search)
}
