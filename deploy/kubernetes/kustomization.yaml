# kubectl apply -k deploy/kubernetes, after setting the image here and the servers in settings.toml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml]
images:
  - {name: railwatch, newName: registry.example.com/railwatch, newTag: 0.1.0}
configMapGenerator:
  # The name gets a hash of the contents, so that a change of settings restarts the workers.
  - name: railwatch-settings
    files: [settings.toml]
