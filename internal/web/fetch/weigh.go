package fetch

import (
	"strconv"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// tooCostly reports whether a page, however short, would take the converter too
// much: it fills in every cell of a table, and copies text once for each level.
func tooCostly(doc *html.Node) bool {
	const mostCells, mostCopied = 500_000, 400 << 20
	var w weight
	w.add(doc, 0, &grid{})
	return w.cells > mostCells || w.copied > mostCopied
}

type weight struct{ cells, copied float64 }

type grid struct{ rows, width, widest float64 }

func (w *weight) add(n *html.Node, depth float64, table *grid) {
	switch n.DataAtom { //nolint:exhaustive // the rest are plain
	case atom.Table:
		table = &grid{}
		defer func() { w.cells += table.rows * table.widest }()
	case atom.Tr:
		table.rows++
		table.width = 0
	case atom.Td, atom.Th:
		table.rows += span(n, "rowspan") - 1
		table.width += span(n, "colspan")
		table.widest = max(table.widest, table.width)
	}
	w.copied += depth * (float64(len(n.Data)) + depth)
	for child := range n.ChildNodes() {
		w.add(child, depth+1, table)
	}
}

func span(cell *html.Node, name string) float64 {
	for _, attribute := range cell.Attr {
		if n, _ := strconv.Atoi(attribute.Val); attribute.Key == name && n > 1 {
			return float64(n)
		}
	}
	return 1
}
