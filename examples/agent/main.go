// Command agent is a small coding agent: a model, loomtools, and a loop.
//
//	export OPENAI_API_KEY=…          # or OPENAI_BASE_URL=http://127.0.0.1:11434/v1
//	go run . -model MODEL -w ~/project "Make the tests pass"
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/openai/openai-go/v3"

	"example.com/loomtools"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/tool"
)

const (
	instructions = "You are a coding agent. Do the task with the tools, check your work by running it, then say briefly what you did."
	maxTurns     = 50
)

func main() {
	model := flag.String("model", "", "the model's name")
	root := flag.String("w", "", "the workspace")
	flag.Parse()
	if *model == "" || *root == "" || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: agent -model MODEL -w DIR TASK")
		os.Exit(2)
	}
	if err := run(*model, *root, strings.Join(flag.Args(), " ")); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

func run(model, root, task string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	tools, err := loomtools.Open(root, nil)
	if err != nil {
		return err
	}
	defer tools.Close()
	return work(ctx, openai.NewClient(), model, tools, task, os.Stdout)
}

// work asks the model and runs its calls, until it has no more.
func work(ctx context.Context, client openai.Client, model string, tools *loomtools.Toolset, task string, log io.Writer) error {
	request := openai.ChatCompletionNewParams{
		Model: model,
		Messages: []openai.ChatCompletionMessageParamUnion{
			openai.SystemMessage(instructions),
			openai.UserMessage(task),
		},
	}
	definitions, err := modelapi.OpenAI.Definitions(tools.Definitions())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(definitions, &request.Tools); err != nil {
		return err
	}
	for range maxTurns {
		reply, err := client.Chat.Completions.New(ctx, request)
		if err != nil {
			return err
		}
		if len(reply.Choices) == 0 {
			return errors.New("the model gave no reply")
		}
		message := reply.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			fmt.Fprintln(log, message.Content)
			return nil
		}
		var calls []tool.Call
		for _, call := range message.ToolCalls {
			fmt.Fprintf(log, "%s %.200s\n", call.Function.Name, call.Function.Arguments)
			calls = append(calls, modelapi.OpenAI.Call([]byte(call.RawJSON())))
		}
		request.Messages = append(request.Messages, message.ToParam())
		for _, outcome := range tools.ExecuteAll(ctx, calls) {
			request.Messages = append(request.Messages, openai.ToolMessage(outcome.Text, outcome.ID))
		}
	}
	return fmt.Errorf("not done after %d turns", maxTurns)
}
