kind: Config
current-context: main
contexts:
- {name: main, context: {cluster: near, user: person, namespace: team}}
- {name: other, context: {cluster: far, user: robot}}
clusters:
- name: near
  cluster: {server: "https://[::1]:6443/prefix/", certificate-authority-data: YQ==, tls-server-name: a.test}
- name: far
  cluster:
    server: cluster.test:443
    certificate-authority: ca.crt
    insecure-skip-tls-verify: false
    disable-compression: true
    proxy-url: socks5://proxy.test:1080
    extensions: [{name: client.authentication.k8s.io/exec, extension: {a: 1}}]
users:
- name: person
  user: {token: t, tokenFile: t, client-certificate-data: YQ==, client-key: k, as: a, as-uid: u, as-groups: [g], as-user-extra: {k: [v]}}
- name: robot
  user:
    exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, args: [a], env: [{name: A, value: b}], interactiveMode: Never}
- name: old
  user: {username: u, password: p, auth-provider: {name: oidc, config: {id-token: t}}}
