module github.com/kfrt/kfrt/internal/gen/simd

go 1.26.8

require (
	github.com/mmcloughlin/avo v0.6.0
	github.com/stretchr/testify v1.12.1
	golang.org/x/arch v0.6.0
)

require go.yaml.in/yaml/v3 v3.0.5 // indirect
