<?php
// Symfony Messenger with one retry and a failure transport. It prints how each attempt ended.
//
//     symfony_app.php AMQP_URL json|php send|fail|succeed

foreach (['Messenger', 'Messenger/Bridge/Amqp', 'Serializer', 'PropertyAccess', 'EventDispatcher', 'DependencyInjection'] as $part) {
    require_once "Symfony/Component/$part/autoload.php";
}

use Symfony\Component\DependencyInjection\ServiceLocator;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger as M;
use Symfony\Component\Serializer as S;

class Order
{
    public int $number = 7;
}

[, $url, $format, $mode] = $argv;
$serializer = $format === 'php' ? new M\Transport\Serialization\PhpSerializer() : new M\Transport\Serialization\Serializer(new S\Serializer([
    new M\Transport\Serialization\Normalizer\FlattenExceptionNormalizer(),
    new S\Normalizer\DateTimeNormalizer(), new S\Normalizer\ArrayDenormalizer(), new S\Normalizer\ObjectNormalizer(),
], [new S\Encoder\JsonEncoder()]));
$transport = fn ($name) => (new M\Bridge\Amqp\Transport\AmqpTransportFactory())->createTransport("$url/$name", [], $serializer);
$async = $transport('work');
if ($mode === 'send') {
    $async->send(new M\Envelope(new Order()));
}

$forAsync = fn ($service) => new ServiceLocator(['async' => fn () => $service]);
$events = new EventDispatcher();
$events->addSubscriber(new M\EventListener\AddErrorDetailsStampListener());
$events->addSubscriber(new M\EventListener\SendFailedMessageForRetryListener($forAsync($async), $forAsync(new M\Retry\MultiplierRetryStrategy(1, 10))));
$events->addSubscriber(new M\EventListener\SendFailedMessageToFailureTransportListener($forAsync($transport('failed'))));
$events->addSubscriber(new M\EventListener\StopWorkerOnMessageLimitListener($mode === 'succeed' ? 1 : 2));
$handler = function (Order $order) use ($mode) {
    echo $mode === 'succeed' ? "handled $order->number\n" : "failed\n";
    $mode === 'succeed' or throw new RuntimeException('no "stock"');
};
$bus = new M\MessageBus([new M\Middleware\HandleMessageMiddleware(new M\Handler\HandlersLocator([Order::class => [$handler]]))]);
(new M\Worker(['async' => $async], $bus, $events))->run(['sleep' => 20000]);
