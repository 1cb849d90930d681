package credential

// keyDirs, below the home directory, hold keys and often links to keys.
var keyDirs = []string{".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".oci"}

// homePaths are the other credentials below the home directory.
var homePaths = []string{
	".netrc", ".git-credentials", ".git-credential-cache", ".password-store", ".pki",
	".pypirc", ".pgpass", ".my.cnf", ".s3cfg", ".boto", ".vault-token",
	".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json",
	".m2/settings-security.xml", ".cache/huggingface/token", ".huggingface",
	".local/share/keyrings", ".local/share/uv/credentials",
	".claude", ".claude.json", ".codex", ".gemini", ".mozilla", ".bash_history", ".zsh_history", ".Xauthority",
}

// macPaths are below the home directory on macOS.
var macPaths = []string{
	"Library/Keychains", "Library/Cookies", "Library/Safari", "Library/Containers/com.apple.Safari",
	"Library/Application Support/Google/Chrome", "Library/Application Support/Chromium",
	"Library/Application Support/Firefox", "Library/Application Support/BraveSoftware",
	"Library/Application Support/Microsoft Edge",
}

// configKeyDirs are like keyDirs, below the configuration directory.
var configKeyDirs = []string{"gh", "glab-cli", "gcloud", "op", "rclone", "doctl", "github-copilot", "sops"}

// configPaths are the other credentials below the configuration directory.
var configPaths = []string{"hub", "git/credentials", "containers/auth.json", "google-chrome", "chromium", "loomtools"}

// Settings files are needed for builds, and are credentials only while they hold
// a secret. Package toolchain knows of some more.
var (
	homeSettings   = []string{".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties"}
	configSettings = []string{"pnpm/rc", "uv/uv.toml"}
)

var systemPaths = []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"}

// variables name files that hold credentials.
var variables = []string{
	"KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "GNUPGHOME", "NETRC",
}
