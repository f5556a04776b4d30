import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves Hive's own metastore on a loopback port. Hive's launcher would listen on every address. */
public class Metastore {
    public static void main(String[] arguments) throws Exception {
        HiveConf settings = new HiveConf();
        settings.set("datanucleus.schema.autoCreateAll", "true");
        settings.set("hive.metastore.schema.verification", "false");
        settings.set("hive.metastore.warehouse.dir", arguments[1]);
        IHMSHandler handler = new HiveMetaStore.HMSHandler("metastore", settings, true);
        var address = new InetSocketAddress(InetAddress.getByName("127.0.0.1"), Integer.parseInt(arguments[0]));
        var options = new TThreadPoolServer.Args(new TServerSocket(address));
        new TThreadPoolServer(options.processor(new ThriftHiveMetastore.Processor<>(handler))).serve();
    }
}
