import pytest

from tests.support.code_facts import code_facts, facts_of


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'get(f"http://cart:{port}/items/{item}")'),
        ("a.py", 'Redis(host="cart")'),
        ("a.py", 'name = os.getenv("CART_HOST", "cart")'),
        ("a.py", 'def connect(hostname): ...\nconnect("cart")'),
        ("a.js", 'const target = process.env.CART || "cart"; fetch("http://" + target + ":80/items");'),
        ("a.js", 'connect({ host: "cart", port: 1 });'),
        ("a.go", 'package a\nconst name = "cart"\nvar url = fmt.Sprintf("http://%s/items", name)'),
        ("a.go", 'package a\nvar c = grpc.Dial("cart:7070")'),
        ("a.go", 'package a\nvar c = grpc.Dial("dns:///cart:7070")'),
        ("A.java", 'class A { String url = "jdbc:mysql://cart:3306/shop"; }'),
        ("A.java", 'class A { @Value("${cart.url:http://cart}") String url; }'),
        ("A.java", '@FeignClient(name = "cart", path = "/a") interface A {}'),
        ("A.java", 'class A { void f() { discovery.getInstances("cart"); } }'),
        ("a.php", "<?php new PDO('mysql:host=cart;dbname=shop');"),
    ],
)
def test_a_host(name, text):
    assert {fact.name for fact in facts_of("link", name, text)} == {"cart"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.go", "package a\nvar c = pb.NewCartServiceClient(conn)"),
        ("a.py", "stub = shop_pb2_grpc.CartServiceStub(channel)"),
        ("A.java", "class A { Object stub = CartServiceGrpc.newBlockingStub(channel); }"),
        ("A.cs", "var client = new CartService.CartServiceClient(channel);"),
        ("A.cs", "services.AddGrpcClient<CartService.CartServiceClient>(o => {});"),
        ("a.js", "new proto.CartService(address, grpc.credentials.createInsecure());"),
        ("a.rs", "fn f() { CartServiceClient::connect(address); }"),
        ("a.cpp", "auto stub = shop::CartService::NewStub(channel);"),
    ],
)
def test_a_grpc_client(name, text):
    assert [fact.name for fact in facts_of("link", name, text)] == ["CartService"]


@pytest.mark.parametrize(
    "address",
    [
        "postgres://shop:hunter2@db/shop",
        "postgres://shop:hun@ter2/x@db:5432/shop",
        "redis://:hunter2@db",
        "https://hunter2@db/repo.git",
        "Server=db;User Id=shop;Password=hun ter2;",
        "host=db password='hun ter2' user=shop",
        "jdbc:postgresql://db/shop?user=shop&password=hunter2",
        "shop:hunter2@tcp(db:3306)/shop",
        "db:6379,password=hunter2",
    ],
)
def test_no_fact_holds_the_password_of_an_address(address):
    facts = code_facts("a.py", f'url = os.getenv("URL", "{address}")')
    assert [fact.name for fact in facts if fact.kind == "link"] == ["db"]
    assert "ter2" not in repr(facts)


def test_prose_local_addresses_and_unknown_hosts_are_no_links():
    text = '''
        """http://cart/docs"""
        # http://cart/docs
        a = ["see http://cart for more", "http://localhost:80", "12:30", "file://cart", "sqlite:///shop.db", f"http://{host}/a"]
    '''
    assert facts_of("link", "a.py", text) == []
