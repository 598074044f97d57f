// This program stands in for Pulumi's Node.js language host. It leaves running the Pulumi program to the SDK's runner.
// Like the real host, it is a Go binary, because the CLI waits for it to start in every command. CLI 3.125 even starts
// it twice if Pulumi.yaml has a runtime option, as ours does.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The SDK's runner exits with this code when it has already reported the program's error.
const exitAlreadyReported = 32

type host struct {
	rpc.UnimplementedLanguageRuntimeServer
	engineAddress string
}

func (h host) Run(_ context.Context, request *rpc.RunRequest) (*rpc.RunResponse, error) {
	info := request.Info
	runner, err := findRunner(info.ProgramDirectory)
	if err != nil {
		return nil, err
	}
	variables, err := variablesFor(request)
	if err != nil {
		return nil, err
	}
	args := []string{
		runner,
		"--engine=" + h.engineAddress,
		"--monitor=" + request.MonitorAddress,
		"--organization=" + request.Organization,
		"--project=" + request.Project,
		"--stack=" + request.Stack,
		fmt.Sprint("--parallel=", request.Parallel),
		"--root-directory=" + info.RootDirectory,
		"--pwd=" + info.ProgramDirectory,
	}
	if request.DryRun {
		args = append(args, "--dry-run=true")
	}
	node := exec.Command("node", append(args, info.EntryPoint)...)
	node.Env = append(os.Environ(), variables...)
	node.Stdout, node.Stderr = os.Stdout, os.Stderr

	var exit *exec.ExitError
	if err := node.Run(); !errors.As(err, &exit) {
		return &rpc.RunResponse{}, err
	}
	if exit.ExitCode() == exitAlreadyReported {
		return &rpc.RunResponse{Bail: true}, nil
	}
	return &rpc.RunResponse{Error: fmt.Sprint("Program exited with non-zero exit code: ", exit.ExitCode())}, nil
}

// findRunner returns the runner of the SDK that is installed in the program's folder, or in a folder above it.
func findRunner(program string) (string, error) {
	for folder := program; ; folder = filepath.Dir(folder) {
		runner, err := filepath.EvalSymlinks(filepath.Join(folder, "node_modules/@pulumi/pulumi/cmd/run/index.js"))
		if err == nil {
			return runner, nil
		}
		if folder == filepath.Dir(folder) {
			return "", fmt.Errorf("@pulumi/pulumi is not installed for %s", program)
		}
	}
}

// variablesFor returns the environment variables that pass the config and Pulumi.yaml's runtime options to the runner.
func variablesFor(request *rpc.RunRequest) ([]string, error) {
	// The runner expects {} and [], where Go would encode an empty map or slice as null.
	if request.Config == nil {
		request.Config = map[string]string{}
	}
	config, configError := json.Marshal(request.Config)
	secretKeys, keysError := json.Marshal(append([]string{}, request.ConfigSecretKeys...))
	variables := []string{"PULUMI_CONFIG=" + string(config), "PULUMI_CONFIG_SECRET_KEYS=" + string(secretKeys)}

	usesTypeScript := true
	for name, value := range request.Info.Options.AsMap() {
		isOn, isBoolean := value.(bool)
		text, isText := value.(string)
		switch {
		case name == "typescript" && isBoolean:
			usesTypeScript = isOn
		case name == "tsconfig" && isText:
			variables = append(variables, "PULUMI_NODEJS_TSCONFIG_PATH="+text)
		default:
			return nil, fmt.Errorf("the sandbox's language host does not support the runtime option %s: %v", name, value)
		}
	}
	return append(variables, fmt.Sprint("PULUMI_NODEJS_TYPESCRIPT=", usesTypeScript)), errors.Join(configError, keysError)
}

func (host) InstallDependencies(request *rpc.InstallDependenciesRequest, _ rpc.LanguageRuntime_InstallDependenciesServer) error {
	npm := exec.Command("npm", "install")
	npm.Dir = request.Info.GetProgramDirectory()
	if output, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("npm install: %w\n%s", err, output)
	}
	return nil
}

func (host) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{}, nil
}

func (host) GetRequiredPackages(context.Context, *rpc.GetRequiredPackagesRequest) (*rpc.GetRequiredPackagesResponse, error) {
	return &rpc.GetRequiredPackagesResponse{}, nil
}

func (host) RuntimeOptionsPrompts(context.Context, *rpc.RuntimeOptionsRequest) (*rpc.RuntimeOptionsResponse, error) {
	return &rpc.RuntimeOptionsResponse{}, nil
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	rpc.RegisterLanguageRuntimeServer(server, host{engineAddress: os.Args[len(os.Args)-1]})
	// The engine learns the port from the first line of output.
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(server.Serve(listener))
}
