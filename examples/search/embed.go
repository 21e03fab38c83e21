package main

import (
	"context"
	"math"
	"path/filepath"
	"slices"

	"github.com/gomlx/go-huggingface/tokenizers/api"
	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/tensor"
)

// The files of a model's folder, as on Hugging Face.
const (
	modelFile     = "onnx/model.onnx"
	tokenizerFile = "tokenizer.json"
)

// maxTokens is where sentence-transformers cuts off this model's texts.
const maxTokens = 256

// embedder turns texts into vectors of length 1.
type embedder struct {
	model     *kfrt.Model
	tokenizer *hftokenizer.Tokenizer
}

func newEmbedder(folder string) (*embedder, error) {
	tokenizer, err := hftokenizer.NewFromFile(nil, filepath.Join(folder, tokenizerFile))
	if err != nil {
		return nil, err
	}
	if err := tokenizer.With(api.EncodeOptions{AddSpecialTokens: true}); err != nil {
		return nil, err
	}
	model, err := kfrt.Load(filepath.Join(folder, modelFile))
	return &embedder{model, tokenizer}, err
}

func (e *embedder) tokens(text string) []int {
	ids := e.tokenizer.Encode(text)
	if len(ids) > maxTokens { // The last is the separator, and stays.
		ids = slices.Delete(ids, maxTokens-1, len(ids)-1)
	}
	return ids
}

// embed runs the texts as one batch, padded to the longest.
func (e *embedder) embed(ctx context.Context, texts ...string) ([][]float32, error) {
	rows := make([][]int, len(texts))
	length := 0
	for i, text := range texts {
		rows[i] = e.tokens(text)
		length = max(length, len(rows[i]))
	}
	inputs := kfrt.Inputs{}
	for _, name := range []string{"input_ids", "attention_mask", "token_type_ids"} {
		zeros, err := tensor.New(tensor.Int64, len(rows), length)
		if err != nil {
			return nil, err
		}
		inputs[name] = zeros
	}
	ids := tensor.Flat[int64](inputs["input_ids"])
	mask := tensor.Flat[int64](inputs["attention_mask"])
	for i, row := range rows {
		for j, id := range row {
			ids[i*length+j] = int64(id)
			mask[i*length+j] = 1
		}
	}
	outputs, err := e.model.Run(ctx, inputs, "last_hidden_state")
	if err != nil {
		return nil, err
	}
	hidden := outputs["last_hidden_state"]
	states, err := tensor.Data[float32](hidden)
	if err != nil {
		return nil, err
	}
	width := hidden.Dim(hidden.Rank() - 1)
	embeddings := make([][]float32, len(rows))
	for i, row := range rows {
		embeddings[i] = meanDirection(states[i*length*width:][:len(row)*width], width)
	}
	return embeddings, nil
}

// meanDirection returns the mean of some vectors that lie end to end, scaled to length 1.
func meanDirection(vectors []float32, width int) []float32 {
	sum := make([]float32, width)
	for vector := range slices.Chunk(vectors, width) {
		for i, x := range vector {
			sum[i] += x
		}
	}
	length := float32(math.Sqrt(float64(dot(sum, sum))))
	for i := range sum {
		sum[i] /= length
	}
	return sum
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
