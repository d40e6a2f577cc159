import pytest

from tests.support.code_facts import facts_of


def go(body):
    return f"package a\nfunc f() {{\n{body}\n}}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'port = int(os.environ.get("PORT", 80))'),
        ("a.py", 'KEY = "PORT"\nport = os.getenv(KEY) or "80"'),
        ("a.py", 'from os import environ\nport = environ["PORT"] if "PORT" in environ else 80'),
        ("a.py", 'port = env.int("PORT", default=80)'),
        ("a.py", 'def number(name, default):\n    return int(os.getenv(name, default))\nnumber("PORT", 80)'),
        ("a.py", 'class S(BaseSettings):\n    listen: int = Field(80, alias="PORT")\n    _own: int = 1'),
        ("a.js", "const port = parseInt(process.env.PORT, 10) || 80;"),
        ("a.py", "from .base import ShopSettings\nclass Web(ShopSettings):\n    port: int = 80"),
        ("a.py", 'port = config("PORT", default=80, cast=int)'),
        ("a.js", "const { PORT = 80 } = process.env;"),
        ("a.js", 'const env = process.env; listen(env["PORT"] ? env["PORT"] : 80);'),
        ("a.ts", 'const port = this.configService.get<number>("PORT") ?? 80;'),
        ("a.go", go('port := os.Getenv("PORT")\nif port == "" { port = "80" }')),
        ("a.go", go('port := "80"\nif value, ok := os.LookupEnv("PORT"); ok { port = value }')),
        ("a.go", go('port := util.GetEnvOr("PORT", "80")')),
        (
            "a.go",
            go('outer(&port, "PORT", "80")')
            + "\nfunc outer(t *T, k, d string) { need(k) }\nfunc need(k string) { os.Getenv(k) }",
        ),
        ("a.go", 'package a\ntype C struct { P int `json:"p" env:"PORT,required" envDefault:"80"` }'),
        ("a.go", 'package a\ntype C struct { Port int `split_words:"true" default:"80"` }'),
        ("A.java", 'class A { String p = System.getenv().getOrDefault("PORT", "80"); }'),
        ("A.java", 'class A { String p = Optional.ofNullable(System.getenv("PORT")).orElse("80"); }'),
        ("A.java", 'class A { A(@Value("${PORT:80}") int port) {} }'),
        ("a.kt", 'val port = System.getenv("PORT")?.toInt() ?: 80'),
        ("A.kt", 'class A(@Value("\\${PORT:80}") val port: Int)'),
        ("A.cs", 'var port = Environment.GetEnvironmentVariable("PORT") ?? "80";'),
        ("A.cs", 'var port = builder.Configuration.GetValue<int>("PORT", 80);'),
        ("a.php", "<?php $port = getenv('PORT') ?: 80;"),
        ("a.php", "<?php $port = $_ENV['PORT'] ?? '80';"),
        ("a.php", "<?php return ['port' => env('PORT', 80)];"),
        ("a.rs", 'fn f() { std::env::var("PORT").unwrap_or_else(|_| "80".to_string()); }'),
    ],
)
def test_a_variable_and_its_default(name, text):
    assert [(f.name, f.value, f.is_variable) for f in facts_of("setting", name, text)] == [
        ("PORT", "80", True)
    ]


def test_pydantic_settings_take_their_prefix():
    text = """
        class Base(BaseSettings):
            model_config = SettingsConfigDict(env_prefix="shop_")
        class Mail(Base):
            mail_host: str
    """
    assert [(fact.name, fact.value, fact.line) for fact in facts_of("setting", "a.py", text)] == [
        ("SHOP_MAIL_HOST", "", 4)
    ]


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("A.java", 'class A { @Value("${cart.max-size:5}") int size; }', "cart.max-size"),
        ("A.java", '@ConfigurationProperties(prefix = "cart") class A { int maxSize = 5; }', "cart.max-size"),
        ("A.cs", 'var size = _configuration["Cart:MaxSize"] ?? "5";', "Cart:MaxSize"),
        ("a.go", go('viper.SetDefault("cart.size", 5)'), "cart.size"),
    ],
)
def test_a_setting_that_need_not_be_a_variable(name, text, key):
    assert [(f.name, f.value, f.is_variable) for f in facts_of("setting", name, text)] == [(key, "5", False)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'os.environ["A_B"] = "1"\nmonkeypatch.setenv("A_B", "1")\nopen_envelope("A_B")'),
        ("a.py", 'def wsgi(environ):\n    return environ["PATH_INFO"], request.environ.get("PATH_INFO")'),
        ("a.js", 'process.env.A_B = "1"; process.env.hasOwnProperty(name); new Envelope("A_B");'),
        ("a.go", go('os.Setenv("A_B", "1"); os.Getenv(name)')),
    ],
)
def test_what_reads_no_named_variable_is_no_setting(name, text):
    assert facts_of("setting", name, text) == []


def test_a_condition_is_not_a_default():
    [fact] = facts_of("setting", "a.js", "if (process.env.DEBUG || verbose) log();")
    assert fact.value == ""
