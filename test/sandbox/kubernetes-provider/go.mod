module doks-nginx/kubernetes-provider

go 1.26

// The commit of release 4.25.0.
require github.com/pulumi/pulumi-kubernetes/provider/v4 v4.0.0-20260115033456-f47bc2d6f199

// Upstream points this at a sibling folder, which a module download lacks.
replace github.com/pulumi/pulumi-kubernetes/sdk/v4 => github.com/pulumi/pulumi-kubernetes/sdk/v4 v4.22.2
