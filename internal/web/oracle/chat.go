package oracle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"strings"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/web/service"
)

const instructions = "You give a second opinion to a coding agent. You cannot run anything, and see only the files below. " +
	"Be concrete, and say what you are unsure of."

// chatRequest is what every endpoint takes, as long as the last two are left out.
type chatRequest struct {
	Model       string        `json:"model"`
	Messages    []chatMessage `json:"messages"`
	MaxTokens   int           `json:"max_tokens,omitempty"`
	Temperature *float64      `json:"temperature,omitempty"`
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatReply struct {
	Model   string
	Choices []struct {
		Message struct {
			Content content
			Refusal string
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage struct {
		PromptTokens int `json:"prompt_tokens"`
	}
}

// content is a message's text, which may come as a string or as a list of parts.
type content struct{ text, refusal string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct{ Type, Text, Refusal string }
	err := json.Unmarshal(data, &parts)
	var text, refusal strings.Builder
	for _, part := range parts {
		if part.Type == "text" || part.Type == "output_text" || part.Type == "" { // and not its thinking
			text.WriteString(part.Text)
		}
		refusal.WriteString(part.Refusal)
	}
	*c = content{text.String(), refusal.String()}
	return err
}

// prompt is one user message, since not every model takes a system message.
func (q Question) prompt() string {
	var prompt strings.Builder
	prompt.WriteString(instructions + "\n\n")
	if q.SystemPrompt != "" {
		prompt.WriteString(q.SystemPrompt + "\n\n")
	}
	for _, f := range q.Files {
		fmt.Fprintf(&prompt, "<file path=%q>\n%s\n</file>\n\n", f.Path, f.Contents)
	}
	prompt.WriteString(q.Query)
	return prompt.String()
}

func (c *Client) askModel(ctx context.Context, q Question) (*Answer, error) {
	prompt := q.prompt()
	request := chatRequest{Model: c.model, Messages: []chatMessage{{"user", prompt}}}
	tuned := request
	tuned.MaxTokens = q.MaxTokens
	tuned.Temperature = q.Temperature
	answer := new(Answer)
	var reply chatReply
	err := c.endpoint.Call(ctx, nil, tuned, &reply)
	// Reasoning models refuse these two, each in words of its own.
	if isTuned := q.MaxTokens > 0 || q.Temperature != nil; isTuned && isBadRequest(err) {
		answer.Warnings = append(answer.Warnings, "The model refused max_tokens or temperature, and was asked without them.")
		err = c.endpoint.Call(ctx, nil, request, &reply)
	}
	if err != nil || len(reply.Choices) == 0 {
		return answer, err
	}
	choice := reply.Choices[0]
	answer.Answer = choice.Message.Content.text
	answer.Model = cmp.Or(reply.Model, c.model)
	answer.Truncated = choice.FinishReason == "length"
	refusal := c.endpoint.Redactor().Replace(cmp.Or(choice.Message.Refusal, choice.Message.Content.refusal))
	switch isEmpty := strings.TrimSpace(answer.Answer) == ""; {
	case isEmpty && refusal != "":
		return nil, errors.New("the model refused: " + words.Shorten(refusal, 600))
	case isEmpty && answer.Truncated:
		return nil, errors.New("the model used up its tokens before it began to answer")
	case isEmpty && choice.FinishReason == "content_filter":
		return nil, errors.New("the service's content filter withheld the answer")
	case choice.FinishReason == "content_filter":
		answer.Warnings = append(answer.Warnings, "The service's content filter cut the answer short.")
	}
	if counted := reply.Usage.PromptTokens; seemsCut(prompt, counted) {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("Warning: the model counted only %d tokens for the %s sent, "+
			"so it may have seen only a part. Send less, or have the user raise its context size.",
			counted, words.Size(int64(len(prompt)))))
	}
	return answer, nil
}

func isBadRequest(err error) bool {
	failure, ok := errors.AsType[*service.Failure](err)
	return ok && (failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity)
}

// seemsCut reports whether a prompt must have more tokens than the service counted. Some,
// such as Ollama, drop what does not fit their context and do not say so.
func seemsCut(prompt string, counted int) bool {
	const shortestContext = 2048
	if counted <= 0 || len(prompt) < shortestContext {
		return false
	}
	// A word is at least one token, and a token seldom has more than eight letters.
	wordCount, letters := 0, 0
	for word := range strings.FieldsSeq(prompt) {
		wordCount++
		letters += len(word)
	}
	fillsAContext := counted >= shortestContext && bits.OnesCount(uint(counted)) == 1
	return counted < max(wordCount, letters/8) || fillsAContext && counted < len(prompt)/3
}
