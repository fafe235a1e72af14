var app = WebApplication.Create(args);

app.MapPost("/chat", (Question question) =>
{
    var order = System.Text.RegularExpressions.Regex.Match(question.Text, @"ORD-\d{5}");
    List<Call> calls = order.Success ? [new("order.lookup", new { id = order.Value }, "delivered")] : [];
    return new
    {
        Answer = "Items can be returned within 30 days [refund-policy].",
        Calls = calls,
        Sources = new[] { "refund-policy" },
        Steps = new Step[] { new("safety", "screen"), new("refunds", "answer") },
    };
});

app.Run();

record Question(string Text);
record Call(string Name, object Arguments, string Result);
record Step(string Service, string Operation);
