// Package notebook reads a Jupyter notebook as cells, and changes their sources
// without touching any other byte of the file. It does no I/O.
package notebook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// Named reports whether a file's name is that of a notebook.
func Named(name string) bool { return strings.EqualFold(path.Ext(name), ".ipynb") }

// Blank is a notebook with no cells, as Jupyter writes one.
const Blank = "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n"

// Span is a range of the bytes that were parsed.
type Span struct{ Start, End int }

func (s Span) of(data []byte) []byte { return data[s.Start:s.End] }

// Notebook is a parsed file. It keeps the bytes, and knows where its parts lie.
type Notebook struct {
	Cells []Cell
	// Language is the programming language of the code cells, if the file names it.
	Language string

	data  []byte
	list  Span // of the cells, with its brackets
	minor int  // the minor version of the format
}

// Cell is one cell, and the place of its JSON object.
type Cell struct {
	Span
	// Type is "code", "markdown" or "raw".
	Type   string
	Source string

	source, outputs, attachments Span
}

// These keep the list of cells, and that of a source's lines, small beside the file.
const (
	mostCells = 100_000
	mostLines = 1_000_000
)

// Parse reads a notebook of format 4, which is what every tool has written since
// 2015. data is UTF-8 with no BOM. An error says why it is not such a notebook.
func Parse(ctx context.Context, data []byte) (*Notebook, error) {
	n := &Notebook{data: data}
	r := newReader(data, Span{0, len(data)})
	err := r.object(func(key string) error {
		switch key {
		case "cells":
			return n.readCells(ctx, r)
		case "metadata":
			return n.readMetadata(r)
		case "nbformat_minor":
			at, err := r.skip()
			_ = json.Unmarshal(at.of(data), &n.minor) // anything but a number counts as 0
			return err
		}
		_, err := r.skip()
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is text after the end of its JSON")
	}
	if n.list.End == 0 {
		return nil, errors.New("it has no list of cells, as format 4 requires")
	}
	return n, nil
}

func (n *Notebook) readCells(ctx context.Context, r *reader) (err error) {
	n.Cells = nil
	n.list, err = r.list(func() error {
		if len(n.Cells) == mostCells {
			return fmt.Errorf("it has more than %d cells", mostCells)
		}
		cell, err := n.readCell(r)
		if err != nil {
			return fmt.Errorf("in cell %d, %w", len(n.Cells)+1, err)
		}
		n.Cells = append(n.Cells, cell)
		return ctx.Err()
	})
	return err
}

func (n *Notebook) readCell(r *reader) (Cell, error) {
	var cell Cell
	cell.Start = r.next()
	err := r.object(func(key string) error {
		at, err := r.skip()
		if err != nil {
			return err
		}
		switch key {
		case "cell_type":
			err = json.Unmarshal(at.of(n.data), &cell.Type)
		case "source":
			cell.source = at
			if hasMoreStrings(n.data, at, mostLines) {
				return fmt.Errorf("the source has more than %d lines", mostLines)
			}
			err = json.Unmarshal(at.of(n.data), (*multiline)(&cell.Source))
		case "outputs":
			cell.outputs = at
		case "attachments":
			cell.attachments = at
		}
		return err
	})
	cell.End = r.offset()
	if err == nil && cell.source.End == 0 {
		err = errors.New("there is no source")
	}
	return cell, err
}

func (n *Notebook) readMetadata(r *reader) error {
	at, err := r.skip()
	var metadata struct {
		Kernel   struct{ Language string } `json:"kernelspec"`
		Language struct{ Name string }     `json:"language_info"`
	}
	_ = json.Unmarshal(at.of(n.data), &metadata) // the language is only a courtesy
	n.Language = metadata.Language.Name
	if n.Language == "" {
		n.Language = metadata.Kernel.Language
	}
	return err
}

// multiline is text as a notebook stores it: a string, or a list of strings to be joined.
type multiline string

func (m *multiline) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(m))
	}
	if !bytes.HasPrefix(data, []byte("[")) {
		return errNoText
	}
	// A []string would take many times the size of short lines.
	var text strings.Builder
	text.Grow(len(data))
	passed := 1
	for element := range stringsIn(data, Span{0, len(data)}) {
		if !onlySeparates(data[passed : element.Start-1]) {
			return errNoText
		}
		for spelled := element.of(data); len(spelled) > 0; {
			r, size := nextCharacter(spelled)
			text.WriteRune(r)
			spelled = spelled[size:]
		}
		passed = element.End + 1
	}
	if !onlySeparates(data[passed : len(data)-1]) {
		return errNoText
	}
	*m = multiline(text.String())
	return nil
}

var errNoText = errors.New("a text is neither a string nor a list of strings")

// onlySeparates reports whether a part of a valid list holds no value but null.
func onlySeparates(part []byte) bool { return len(bytes.Trim(part, jsonSpace+",nul")) == 0 }
