package builtin

import (
	"example.com/loomtools/search"
	"example.com/loomtools/tool"
)

const webSearchDescription = `Search the web, for documentation, error messages and whatever is newer than you know. Gives titles, URLs and snippets.`

func webSearch(e *Engines) tool.Tool {
	return search.NewTool("web_search", webSearchDescription, e.Search)
}
